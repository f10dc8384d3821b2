/* Names the code of regular expressions, which does not point at what it was compiled from. */
#ifndef TOOL_RUNTIME_NODE_REGEXP_H
#define TOOL_RUNTIME_NODE_REGEXP_H

#include "runtime/node/heap.h"

/* As V8's own log spells it, for the caller to free. `argument` is the last one that the code was
 * called with. NULL unless that leads back to the Code object. */
char *v8_regexp_symbol(struct v8_heap *heap, uint64_t argument, uint64_t code);

#endif
