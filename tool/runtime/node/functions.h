/* JavaScript functions, as V8 describes them in a SharedFunctionInfo: one for all closures. */
#ifndef TOOL_RUNTIME_NODE_FUNCTIONS_H
#define TOOL_RUNTIME_NODE_FUNCTIONS_H

#include "runtime/node/scripts.h"

enum v8_tier {
    V8_IGNITION,
    V8_SPARKPLUG,
    V8_MAGLEV,
    V8_TURBOFAN
};

struct v8_function {
    uint64_t shared; /* the address of its SharedFunctionInfo */
    uint64_t generation, scope, script_identity;
    uint64_t hash;                  /* of all that a report shows of it */
    const struct v8_script *script; /* NULL if it is no JavaScript */
    struct v8_place start;
    char *name;
};

struct v8_functions {
    struct v8_heap *heap;
    struct v8_scripts scripts;
    struct v8_objects known;
};

struct v8_functions v8_functions_new(struct v8_heap *heap, struct code_log *log);
void v8_functions_clear(struct v8_functions *functions);

/* Forgets all if it has grown large. No function may be in use. */
void v8_functions_trim(struct v8_functions *functions);

/* NULL if it cannot be read. It lasts until the heap's generation changes. */
const struct v8_function *v8_function_at(struct v8_functions *functions, uint64_t shared);

/* The same, but only if it has that bytecode. */
const struct v8_function *v8_function_with(struct v8_functions *functions, uint64_t shared,
                                           uint64_t bytecode);

/* The function of a frame's closure, if it has that bytecode. Closures are young and move often, so
 * the address may by now hold another. */
const struct v8_function *v8_function_of_frame(struct v8_functions *functions, uint64_t closure,
                                               uint64_t bytecode);

/* It has no symbol, and borrows the function's texts. */
struct logged_function v8_function_describe(const struct v8_function *function, enum v8_tier tier);

/* As V8's own log spells it, for the caller to free. */
char *v8_function_symbol(const struct v8_functions *functions, const struct v8_function *function,
                         enum v8_tier tier, bool is_osr, bool is_specialized);

/* The made-up address of a line, or of the whole function if `line` is 0. */
uint64_t v8_function_position(struct v8_functions *functions, const struct v8_function *function,
                              enum v8_tier tier, struct v8_place place, const char *no_line_reason);

#endif
