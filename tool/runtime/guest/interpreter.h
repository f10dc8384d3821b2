/* Recognises the machine frames of the interpreters that a host has declared. */
#ifndef TOOL_RUNTIME_GUEST_INTERPRETER_H
#define TOOL_RUNTIME_GUEST_INTERPRETER_H

#include "base/number_map.h"
#include "runtime/reader.h"

struct guest_span {
    uint64_t start, size;
};

/* Zero is empty. */
struct guest_interpreters {
    VEC(struct guest_span) parts; /* a compiler clones a function, and moves its cold code away */
    struct number_map tries;      /* by a declared address */
};

/* Does nothing for one that it has. Warns if it cannot tell where the code ends. */
void guest_interpreters_add(struct guest_interpreters *interpreters, struct reader_process *process,
                            const struct jitscope_guest *guest);

bool guest_interpreters_hold(const struct guest_interpreters *interpreters, uint64_t address);

void guest_interpreters_free(struct guest_interpreters *interpreters);

#endif
