/* How V8 names its code in dumps and maps. */
#ifndef TOOL_RUNTIME_NODE_NAME_STYLE_H
#define TOOL_RUNTIME_NODE_NAME_STYLE_H

#include "runtime/names.h"

extern const struct name_style node_names;

#endif
