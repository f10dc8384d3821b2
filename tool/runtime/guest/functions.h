/* Copies of a host's guest functions, so that a stop need not read them again. */
#ifndef TOOL_RUNTIME_GUEST_FUNCTIONS_H
#define TOOL_RUNTIME_GUEST_FUNCTIONS_H

#include "base/number_map.h"
#include "runtime/guest/host.h"

struct guest_function {
    struct jscope_guest_record *record; /* NULL if the host's is damaged */
    uint64_t epoch;                     /* in which it was last seen to be the host's */
};

/* Zero is empty. */
struct guest_functions {
    VEC(struct guest_function) all;
    struct number_map places; /* an id -> its place in `all`, plus one */
    size_t bytes, bytes_before_stack;
};

/* Call before each stack. It may drop all records. */
void guest_functions_begin(struct guest_functions *functions);

/* A record that has been checked, or NULL. It lasts until the next call. */
const struct jscope_guest_record *guest_functions_get(struct guest_functions *functions,
                                                      const struct memory *memory,
                                                      const struct jscope_live_guest *guest,
                                                      uint64_t id);

void guest_functions_free(struct guest_functions *functions);

#endif
