#include "registry/pool.h"

#include <string.h>

#include "os/compiler.h"

enum {
    POOL_SMALL = 256, /* up to here sizes go up by 8, and then by an eighth of a power of two */
    POOL_LARGEST = 1 << 29,
    /* A handle is its slab's index plus 1, times this, plus its slot's offset in words. */
    POOL_WORDS = JSCOPE_SLAB_BYTES / 8,
    POOL_MAX_SLABS = UINT32_MAX / POOL_WORDS
};

/* A slab's own words. Lists hold a slab's index or a slot's offset plus 1, and end with 0. */
enum {
    POOL_FIRST_FREE,
    POOL_TAKEN,
    POOL_PREVIOUS,
    POOL_NEXT,
    POOL_CLASS
};

static uint32_t pool_class(size_t size, uint32_t *slot_size)
{
    uint32_t first = 0, step = 8, last = (uint32_t)size - 1;
    if (size > POOL_SMALL) {
        first = POOL_SMALL / 8 - 8;
        for (step = POOL_SMALL / 8; last >= 16 * step; step *= 2)
            first += 8;
        *slot_size = (last / step + 1) * step;
        return first + last / step;
    }
    *slot_size = (last / 8 + 1) * 8;
    return last / 8;
}

static unsigned char *pool_slots(const struct jscope_live_slab *slab)
{
    return (unsigned char *)(uintptr_t)jscope_word_get(&slab->slots);
}

static void pool_link(struct jscope_pool *pool, uint32_t number)
{
    uint32_t *own = pool->slabs[number - 1].own, *first = &pool->open[own[POOL_CLASS]];
    own[POOL_PREVIOUS] = 0;
    own[POOL_NEXT] = *first;
    if (*first)
        pool->slabs[*first - 1].own[POOL_PREVIOUS] = number;
    *first = number;
}

static void pool_unlink(struct jscope_pool *pool, const uint32_t *own)
{
    if (own[POOL_PREVIOUS])
        pool->slabs[own[POOL_PREVIOUS] - 1].own[POOL_NEXT] = own[POOL_NEXT];
    else
        pool->open[own[POOL_CLASS]] = own[POOL_NEXT];
    if (own[POOL_NEXT])
        pool->slabs[own[POOL_NEXT] - 1].own[POOL_PREVIOUS] = own[POOL_PREVIOUS];
}

static bool pool_grow_table(struct jscope_pool *pool)
{
    struct jscope_live_slab *old = pool->slabs;
    uint32_t capacity = pool->capacity ? pool->capacity * 2 : 16;
    struct jscope_live_slab *slabs = jscope_arena_take(pool->arena, capacity * sizeof *slabs);
    if (!slabs)
        return false;
    memset(slabs, 0, capacity * sizeof *slabs);
    if (old)
        memcpy(slabs, old, pool->count * sizeof *slabs);
    if (pool->live)
        jscope_word_set(&pool->live->slabs, (uintptr_t)slabs);
    jscope_arena_give(pool->arena, old, pool->capacity * sizeof *slabs);
    pool->slabs = slabs;
    pool->capacity = capacity;
    return true;
}

static bool pool_add_slab(struct jscope_pool *pool, uint32_t size_class, uint32_t slot_size)
{
    if (!pool->vacant && pool->count == POOL_MAX_SLABS)
        return false;
    if (!pool->vacant && pool->count == pool->capacity && !pool_grow_table(pool))
        return false;
    uint32_t capacity = slot_size < JSCOPE_SLAB_BYTES ? JSCOPE_SLAB_BYTES / slot_size : 1;
    void *slots = jscope_arena_take(pool->arena, (size_t)capacity * slot_size);
    if (!slots)
        return false;
    uint32_t number = pool->vacant ? pool->vacant : ++pool->count;
    struct jscope_live_slab *slab = &pool->slabs[number - 1];
    pool->vacant = slab->own[POOL_NEXT];
    slab->slot_size = slot_size;
    slab->capacity = capacity;
    atomic_store_explicit(&slab->used, 0, memory_order_relaxed);
    slab->own[POOL_FIRST_FREE] = 0;
    slab->own[POOL_CLASS] = size_class;
    jscope_word_set(&slab->slots, (uintptr_t)slots);
    if (pool->live)
        jscope_word_set(&pool->live->slab_count, pool->count);
    pool_link(pool, number);
    return true;
}

void *jscope_pool_take(struct jscope_pool *pool, size_t size, uint32_t *handle)
{
    if (size > POOL_LARGEST)
        return NULL;
    uint32_t slot_size, size_class = pool_class(size, &slot_size);
    if (!pool->open[size_class] && !pool_add_slab(pool, size_class, slot_size))
        return NULL;
    uint32_t number = pool->open[size_class];
    struct jscope_live_slab *slab = &pool->slabs[number - 1];
    uint32_t *own = slab->own;
    uint32_t offset = own[POOL_FIRST_FREE] ? own[POOL_FIRST_FREE] - 1 : own[POOL_TAKEN] * slot_size;
    unsigned char *slot = pool_slots(slab) + offset;
    *handle = number * POOL_WORDS + offset / 8;
    if (own[POOL_FIRST_FREE]) {
        memcpy(&own[POOL_FIRST_FREE], slot, sizeof *own);
    } else {
        atomic_store_explicit(&slab->used, own[POOL_TAKEN] + 1, memory_order_relaxed);
        /* The slots after it are likely to be next, and are not in the cache. */
        JSCOPE_PREFETCH((const void *)((uintptr_t)slot + 512));
        JSCOPE_PREFETCH((const void *)((uintptr_t)slot + 576));
    }
    if (++own[POOL_TAKEN] == slab->capacity)
        pool_unlink(pool, own);
    return slot;
}

void *jscope_pool_slot(const struct jscope_pool *pool, uint32_t handle)
{
    return handle ? pool_slots(&pool->slabs[handle / POOL_WORDS - 1]) + handle % POOL_WORDS * 8
                  : NULL;
}

static void pool_drop_slab(struct jscope_pool *pool, struct jscope_live_slab *slab)
{
    void *slots = pool_slots(slab);
    jscope_word_set(&slab->slots, 0);
    if (slots)
        jscope_arena_give(pool->arena, slots, (size_t)slab->capacity * slab->slot_size);
}

void jscope_pool_give(struct jscope_pool *pool, uint32_t handle)
{
    uint32_t number = handle / POOL_WORDS, offset = handle % POOL_WORDS * 8;
    struct jscope_live_slab *slab = &pool->slabs[number - 1];
    uint32_t *own = slab->own;
    memcpy(pool_slots(slab) + offset, &own[POOL_FIRST_FREE], sizeof *own);
    own[POOL_FIRST_FREE] = offset + 1;
    if (own[POOL_TAKEN]-- == slab->capacity)
        pool_link(pool, number);
    /* The last open slab of a size stays, so that steady churn does not reach the heap. */
    bool is_last = !own[POOL_PREVIOUS] && !own[POOL_NEXT];
    if (own[POOL_TAKEN] > 0 || (is_last && slab->capacity > 1))
        return;
    pool_unlink(pool, own);
    pool_drop_slab(pool, slab);
    own[POOL_NEXT] = pool->vacant;
    pool->vacant = number;
}

void jscope_pool_free(struct jscope_pool *pool)
{
    for (uint32_t i = 0; i < pool->count; i++)
        pool_drop_slab(pool, &pool->slabs[i]);
    jscope_arena_give(pool->arena, pool->slabs, pool->capacity * sizeof *pool->slabs);
}
