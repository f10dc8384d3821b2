/* V8's builtins and bytecode handlers: machine code that is part of its file. An isolate may map a
 * second copy of them all beside its own code, so that calls are short. */
#ifndef TOOL_RUNTIME_NODE_BUILTINS_H
#define TOOL_RUNTIME_NODE_BUILTINS_H

#include "base/memory.h"
#include "jitfiles/code_log.h"
#include "runtime/node/heap.h"

enum v8_role {
    V8_PLAIN_BUILTIN,
    V8_HANDLER,
    V8_INTERPRETER,      /* its frame is that of an interpreted function */
    V8_DEOPTIMIZES,      /* called by an exit of optimised code */
    V8_ENTERS_SPARKPLUG, /* builds the frame of the code that called it */
    V8_LEAVES_SPARKPLUG  /* runs in the frame of the code that jumped to it */
};

struct v8_builtin {
    uint32_t offset, size;
    const char *name; /* without "Builtins_" */
    enum v8_role role;
};

struct v8_builtins_copy {
    uint64_t start, generation;
    bool *logged; /* for each builtin */
};

struct v8_builtins {
    VEC(struct v8_builtin) list; /* by offset */
    uint8_t *code;
    size_t size;
    VEC(struct v8_builtins_copy) copies; /* the first is the file's own */
};

/* A builtin in one of the copies. */
struct v8_builtin_place {
    const struct v8_builtin *builtin; /* NULL if there is none */
    uint64_t start;
    bool *logged;
};

/* The module must outlive them. False if it has none. */
bool v8_builtins_read(struct v8_builtins *builtins, struct module *module);

/* For those whose `list`, `code` and `size` were filled in by other means. */
void v8_builtins_add_copy(struct v8_builtins *builtins, uint64_t start);

void v8_builtins_free(struct v8_builtins *builtins);

struct v8_builtin_place v8_builtin_at(struct v8_builtins *builtins, const struct v8_heap *heap,
                                      struct code_log *log, uint64_t address);

/* Whether an address lies in a copy that was not known before. It reads memory. */
bool v8_builtins_discover(struct v8_builtins *builtins, const struct v8_heap *heap,
                          uint64_t address);

/* Logs it unless that was done. */
void v8_builtin_log(struct v8_builtin_place place, struct code_log *log);

#endif
