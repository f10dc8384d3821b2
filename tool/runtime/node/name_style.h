/* How V8 names its code in dumps and maps. */
#ifndef TOOL_RUNTIME_NODE_NAME_STYLE_H
#define TOOL_RUNTIME_NODE_NAME_STYLE_H

#include "runtime/names.h"

extern const struct name_style node_names;

/* Splits a function's name from its tier's mark on, as in `*add app.js:1:13`. */
void node_split_function(const char *text, struct name_parts *parts);

#endif
