/* The table that follows optimised code, with a row for each call that it makes.
 *
 * A call can lead to a deoptimisation. It then has an exit at the end of the code, and V8 puts the
 * exit's address in place of the return address in the frames that it has given up. */
#ifndef TOOL_RUNTIME_NODE_SAFEPOINTS_H
#define TOOL_RUNTIME_NODE_SAFEPOINTS_H

#include "base/memory.h"
#include "runtime/node/heap.h"

struct v8_safepoint {
    uint32_t call_end, exit_start; /* offsets in the code */
    uint32_t exit;                 /* its number in the deoptimization data */
};

typedef VEC(struct v8_safepoint) v8_safepoints;

/* The calls that have an exit, which the caller frees. None if they cannot be read. */
v8_safepoints v8_safepoints_read(const struct v8_heap *heap, struct range code, bool is_maglev);

#endif
