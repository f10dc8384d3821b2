/* A slab allocator. Each slab holds slots of one size, which never move, and an empty slab is
 * freed. Outside readers find all records by walking the slabs. */
#ifndef JSCOPE_REGISTRY_POOL_H
#define JSCOPE_REGISTRY_POOL_H

#include "registry/arena.h"

#define JSCOPE_POOL_CLASSES 208

struct jscope_pool {
    struct jscope_arena *arena;
    struct jscope_live_slab *slabs;
    uint32_t count, capacity;
    uint32_t vacant;                    /* these lists hold a slab's index plus 1 */
    uint32_t open[JSCOPE_POOL_CLASSES]; /* slabs with a free slot */
    struct jscope_live_scope *live;     /* if set, it is told where the slabs are */
};

/* Gives a slot of at least `size` bytes, aligned to 8, or NULL. Its handle identifies it in 32
 * bits, and is never 0. */
void *jscope_pool_take(struct jscope_pool *pool, size_t size, uint32_t *handle);

/* The slot of a handle, or NULL for 0. */
void *jscope_pool_slot(const struct jscope_pool *pool, uint32_t handle);

/* Frees a slot, which overwrites its first four bytes. */
void jscope_pool_give(struct jscope_pool *pool, uint32_t handle);

void jscope_pool_free(struct jscope_pool *pool);

#endif
