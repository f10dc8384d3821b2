/* The deoptimization data of Maglev's and Turbofan's code, which says what was inlined into it. */
#ifndef TOOL_RUNTIME_NODE_OPTIMIZED_H
#define TOOL_RUNTIME_NODE_OPTIMIZED_H

#include "runtime/node/lines.h"

struct v8_optimized {
    uint64_t data; /* the array */
    uint64_t start, size;
    uint64_t shared, literals, inlined_calls;
    uint32_t id; /* of the compilation, unique in its isolate */
    uint32_t first_exit, inlined_count;
    bool is_osr;
};

/* Fills in the rest from `data`, `start` and `size`. */
bool v8_optimized_read(struct v8_heap *heap, struct v8_optimized *code);

/* The function that is a literal of the code, or NULL. */
const struct v8_function *v8_optimized_callee(struct v8_functions *functions,
                                              const struct v8_optimized *code, uint64_t literal);

/* From the code's own source positions, of which there must be some. It may add to them. */
void v8_optimized_lines(struct v8_functions *functions, const struct v8_optimized *code,
                        v8_positions *positions, struct v8_lines *lines);

#endif
