/* Keeps the blocks of memory that small reads fell in. A read costs a system call, and an object's
 * fields and its neighbours are usually wanted together. */
#ifndef TOOL_RUNTIME_NODE_BLOCKS_H
#define TOOL_RUNTIME_NODE_BLOCKS_H

#include "linux/memory.h"

enum {
    V8_BLOCK_BYTES = 1024,
    V8_BLOCKS = 64
};

struct v8_blocks {
    struct memory memory; /* reads through them */
    const struct memory *source;
    uint64_t starts[V8_BLOCKS]; /* 0 if empty */
    uint8_t bytes[V8_BLOCKS][V8_BLOCK_BYTES];
};

void v8_blocks_init(struct v8_blocks *blocks, const struct memory *source);

/* Call it before samples that may be newer than what was read. */
void v8_blocks_forget(struct v8_blocks *blocks);

#endif
