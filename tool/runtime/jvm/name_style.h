/* How the JVM names its code in dumps and maps. */
#ifndef TOOL_RUNTIME_JVM_NAME_STYLE_H
#define TOOL_RUNTIME_JVM_NAME_STYLE_H

#include "runtime/names.h"

extern const struct name_style jvm_names;

#endif
