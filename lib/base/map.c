/* Linear probing. Removal shifts later keys back, so that churn leaves no tombstones. */
#include "base/map.h"

#include <errno.h>

struct map_slot {
    _Alignas(8) _Atomic uint64_t key;
    void *_Atomic value; /* NULL if the slot is empty */
};

struct jscope_map_table {
    struct jscope_map_table *outgrown;
    size_t mask;
    struct map_slot slots[];
};

static size_t map_table_size(size_t capacity)
{
    return sizeof(struct jscope_map_table) + capacity * sizeof(struct map_slot);
}

static size_t map_home(const struct jscope_map_table *table, uint64_t key)
{
    return (size_t)jscope_map_hash(key) & table->mask;
}

/* The slot of the key, or the empty one where it belongs. */
static struct map_slot *map_find(struct jscope_map_table *table, uint64_t key)
{
    size_t at = map_home(table, key);
    while (table->slots[at].value && table->slots[at].key != key)
        at = (at + 1) & table->mask;
    return &table->slots[at];
}

static void map_fill(struct map_slot *slot, uint64_t key, void *value)
{
    atomic_store_explicit(&slot->key, key, memory_order_release);
    atomic_store_explicit(&slot->value, value, memory_order_release);
}

static void map_free_tables(const struct jscope_heap *heap, struct jscope_map_table *table)
{
    while (table) {
        struct jscope_map_table *outgrown = table->outgrown;
        jscope_free(heap, table, map_table_size(table->mask + 1));
        table = outgrown;
    }
}

void jscope_map_free(struct jscope_map *map)
{
    map_free_tables(map->heap, map->table);
    map->table = NULL;
    map->count = 0;
}

int jscope_map_reserve(struct jscope_map *map)
{
    struct jscope_map_table *old = map->table;
    size_t capacity = old ? old->mask + 1 : 0;
    if (map->count < capacity / 2)
        return 0;
    if (capacity > SIZE_MAX / 4 / sizeof(struct map_slot))
        return -ENOMEM;
    size_t larger = old ? capacity * 2 : 16;
    struct jscope_map_table *table = jscope_alloc_zeroed(map->heap, map_table_size(larger));
    if (!table)
        return -ENOMEM;
    table->mask = larger - 1;
    for (size_t i = 0; i < capacity; i++) {
        const struct map_slot *slot = &old->slots[i];
        if (slot->value)
            map_fill(map_find(table, slot->key), slot->key, slot->value);
    }
    if (map->shared)
        table->outgrown = old;
    else
        map_free_tables(map->heap, old);
    map->table = table;
    return 0;
}

void jscope_map_put(struct jscope_map *map, uint64_t key, void *value)
{
    struct map_slot *slot = map_find(map->table, key);
    map->count += slot->value == NULL;
    map_fill(slot, key, value);
}

void jscope_map_remove(struct jscope_map *map, uint64_t key)
{
    if (!jscope_map_get(map, key))
        return;
    struct jscope_map_table *table = map->table;
    size_t mask = table->mask;
    size_t hole = (size_t)(map_find(table, key) - table->slots);
    for (size_t at = (hole + 1) & mask; table->slots[at].value; at = (at + 1) & mask) {
        const struct map_slot *slot = &table->slots[at];
        if (((at - map_home(table, slot->key)) & mask) < ((at - hole) & mask))
            continue;
        /* The value goes first: whoever finds the shifted key must find its value. */
        table->slots[hole].value = slot->value;
        table->slots[hole].key = slot->key;
        map->shifts++;
        hole = at;
    }
    table->slots[hole].value = NULL;
    map->count--;
}

void *jscope_map_get(const struct jscope_map *map, uint64_t key)
{
    struct jscope_map_table *table = map->table;
    if (!table)
        return NULL;
    for (size_t at = map_home(table, key);; at = (at + 1) & table->mask) {
        const struct map_slot *slot = &table->slots[at];
        if (!slot->value)
            return NULL;
        if (slot->key == key)
            return slot->value;
    }
}

void *jscope_map_peek(const struct jscope_map *map, uint64_t key)
{
    /* A key may be shifted back past the search. Only a writer that runs can force a new try. */
    for (;;) {
        unsigned shifts = map->shifts;
        void *value = jscope_map_get(map, key);
        if (shifts == map->shifts)
            return value;
    }
}

const void *jscope_map_slots(const struct jscope_map *map, size_t *mask)
{
    const struct jscope_map_table *table = map->table;
    *mask = table->mask;
    return table->slots;
}

void jscope_map_visit(const struct jscope_map *map, void (*visit)(void *context, void *value),
                      void *context)
{
    const struct jscope_map_table *table = map->table;
    for (size_t i = 0; table && i <= table->mask; i++)
        if (table->slots[i].value)
            visit(context, table->slots[i].value);
}
