/* Names the frames of Ignition, V8's interpreter, by the bytecode that they run. */
#ifndef TOOL_RUNTIME_NODE_BYTECODE_H
#define TOOL_RUNTIME_NODE_BYTECODE_H

#include "runtime/node/functions.h"

struct v8_bytecodes {
    struct v8_functions *functions;
    struct v8_objects known;
    size_t position_count; /* of all that were ever in `known` since it was last empty */
};

/* What a frame holds. Offsets count from the tagged address of the bytecode's object. */
struct v8_interpreted {
    uint64_t closure, bytecode;
    uint64_t saved_offset; /* at its last call */
    uint64_t live_offset;  /* from a register that may hold anything else */
    enum v8_tier tier;
};

struct v8_bytecodes v8_bytecodes_new(struct v8_functions *functions);
void v8_bytecodes_clear(struct v8_bytecodes *bytecodes);
void v8_bytecodes_trim(struct v8_bytecodes *bytecodes);

/* The made-up address of the frame's function and line, or 0 if its function cannot be told. */
uint64_t v8_bytecode_address(struct v8_bytecodes *bytecodes, const struct v8_interpreted *frame);

#endif
