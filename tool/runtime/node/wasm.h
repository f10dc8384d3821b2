/* WebAssembly's code, which V8 keeps outside its heap, in C++ objects that all isolates share. */
#ifndef TOOL_RUNTIME_NODE_WASM_H
#define TOOL_RUNTIME_NODE_WASM_H

#include "runtime/node/heap.h"

struct v8_wasm_code {
    uint64_t object, module;
    uint64_t start, size;
    uint32_t index; /* of its function */
    enum {
        V8_WASM_STUB,
        V8_WASM_JUMP_TABLE,
        V8_WASM_LIFTOFF,
        V8_WASM_TURBOFAN
    } kind;
};

/* The names of the module that was last asked about. Zero is empty. */
struct v8_wasm_names {
    uint64_t module, generation;
    struct v8_bytes functions;
};

bool v8_wasm_find(const struct v8_heap *heap, uint64_t address, struct v8_wasm_code *code);

/* Whether it has not been freed. That can happen at any time. */
bool v8_wasm_is_alive(const struct v8_heap *heap, const struct v8_wasm_code *code);

/* As V8's own log spells it, for the caller to free. */
char *v8_wasm_symbol(const struct v8_heap *heap, struct v8_wasm_names *names,
                     const struct v8_wasm_code *code);

#endif
