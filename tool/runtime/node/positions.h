/* V8's tables that lead from an offset in code or bytecode to a position in a script. */
#ifndef TOOL_RUNTIME_NODE_POSITIONS_H
#define TOOL_RUNTIME_NODE_POSITIONS_H

#include "base/memory.h"
#include "runtime/node/heap.h"

struct v8_position {
    uint32_t offset;   /* it holds from here until the next one's */
    int32_t in_script; /* -1 if unknown */
    uint32_t inlined;  /* the inlined call that it is in, counting from 1; or 0 */
};

typedef VEC(struct v8_position) v8_positions;

/* From V8's packed form. */
struct v8_position v8_position_unpack(uint32_t offset, uint64_t packed);

/* Each gives positions sorted by offset, which the caller frees. None if they cannot be read. */
v8_positions v8_positions_read(struct v8_heap *heap, uint64_t table);
v8_positions v8_positions_of_bytecode(struct v8_heap *heap, uint64_t bytecode);

/* Sparkplug has no positions of its own, only the size of the code for each bytecode. */
v8_positions v8_positions_of_sparkplug(struct v8_heap *heap, uint64_t bytecode, uint64_t sizes);

/* The one that holds at an offset, or NULL. */
const struct v8_position *v8_position_at(const v8_positions *positions, uint64_t offset);

#endif
