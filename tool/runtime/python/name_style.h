/* How CPython names its code in dumps and maps. */
#ifndef TOOL_RUNTIME_PYTHON_NAME_STYLE_H
#define TOOL_RUNTIME_PYTHON_NAME_STYLE_H

#include "runtime/names.h"

extern const struct name_style python_names;

#endif
