/* The names and lines of the JVM's methods, by the address of their Method. */
#ifndef TOOL_RUNTIME_JVM_METHODS_H
#define TOOL_RUNTIME_JVM_METHODS_H

#include "jitfiles/code_log.h"
#include "runtime/jvm/epoch.h"

struct jvm_line {
    uint32_t bytecode, line;
    uint64_t position; /* its made-up address when interpreted, or 0 until that is needed */
};

struct jvm_method {
    char *name, *file; /* a class need not name its file */
    uint32_t first_line;
    uint64_t bytecodes; /* their address */
    uint32_t bytecode_count;
    struct jvm_line *lines;
    size_t line_count;
    struct jvm_line latest; /* the last lookup, since a caller is often at the same call again */
};

struct jvm_methods;

struct jvm_methods *jvm_methods_new(const struct jvm *jvm, struct jvm_epoch *epoch);
void jvm_methods_free(struct jvm_methods *methods);

/* NULL if there is no method, or if the sample may be of an earlier one there. The result lasts
 * until the next tick. */
struct jvm_method *jvm_methods_find(struct jvm_methods *methods, uint64_t address);

/* The line of the bytecode with that index, or 0. */
uint32_t jvm_method_line(const struct jvm_method *method, uint32_t bytecode);

/* The method for the log, with its name as the symbol, as an inlined method has it. */
struct logged_function jvm_method_function(const struct jvm_method *method, const char *tier);

/* The made-up address of a line of a method that is not inlined. */
uint64_t jvm_method_position(struct code_log *log, const struct jvm_method *method,
                             const char *tier, uint32_t line, const char *no_line_reason);

/* The same for an interpreted frame at the bytecode with that index. */
uint64_t jvm_method_interpreted(struct code_log *log, struct jvm_method *method, uint64_t bytecode);

#endif
