/* Allocation hooks that count, and can fail. */
#ifndef TESTS_SUPPORT_HEAP_H
#define TESTS_SUPPORT_HEAP_H

#include <stdatomic.h>
#include <stdbool.h>

#include "jitscope.h"

struct heap {
    size_t fail_at;  /* the allocation to fail, from 1; 0 for none */
    bool fail_later; /* also fail all that follow it */
    atomic_size_t calls;
    atomic_size_t live_bytes;
    atomic_size_t peak_bytes; /* exact only if one thread allocates */
    atomic_bool tripped;
};

void heap_install(struct heap *heap, struct jitscope_opts *opts);

#endif
