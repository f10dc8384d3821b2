/* Allocates the registry's memory, and counts it.
 *
 * With ordinary pages, page faults would be the largest cost of a report, and TLB misses that of a
 * lookup. So a registry that has grown large takes its slabs from huge pages, unless the host has
 * its own allocator. */
#ifndef JSCOPE_REGISTRY_ARENA_H
#define JSCOPE_REGISTRY_ARENA_H

#include "base/heap.h"
#include "format/live.h"

#define JSCOPE_SLAB_BYTES 32768u

struct jscope_arena {
    const struct jscope_heap *heap;
    jscope_word *memory; /* the bytes taken from the host and the system */
    struct jscope_huge_page *pages;
};

void *jscope_arena_take(struct jscope_arena *arena, size_t size);
void jscope_arena_give(struct jscope_arena *arena, void *memory, size_t size);

#endif
