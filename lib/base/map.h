/* A hash table from numbers to pointers. Start one as {.heap = heap}. */
#ifndef JSCOPE_BASE_MAP_H
#define JSCOPE_BASE_MAP_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/hash.h"
#include "base/heap.h"

struct jscope_map {
    const struct jscope_heap *heap;
    bool shared; /* threads peek at it, so outgrown tables are kept until it is freed */
    struct jscope_map_table *_Atomic table;
    atomic_uint shifts;
    size_t count;
};

void jscope_map_free(struct jscope_map *map);

/* Makes sure that the next jscope_map_put cannot fail. Removing a key has the same effect. */
int jscope_map_reserve(struct jscope_map *map);

/* `value` must not be NULL. It replaces any earlier value of that key. Before a new key, call
 * jscope_map_reserve. */
void jscope_map_put(struct jscope_map *map, uint64_t key, void *value);
void jscope_map_remove(struct jscope_map *map, uint64_t key);
void *jscope_map_get(const struct jscope_map *map, uint64_t key);
void jscope_map_visit(const struct jscope_map *map, void (*visit)(void *context, void *value),
                      void *context);

/* jscope_map_get for a shared map that another thread may be changing. Signal-safe. A key that is
 * just being removed may give the value of another, so the caller checks what it gets. */
void *jscope_map_peek(const struct jscope_map *map, uint64_t key);

/* For readers in other processes, after jscope_map_reserve. A slot is 16 bytes: a key, and a value
 * that is 0 if it is empty. A search starts at the key's hash, masked, and goes on upwards. */
const void *jscope_map_slots(const struct jscope_map *map, size_t *mask);

static inline uint64_t jscope_map_hash(uint64_t key)
{
    return jscope_hash_word(0, key ^ key >> 32) >> 20;
}

#endif
