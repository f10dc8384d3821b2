#include "core/registry.h"

#include <errno.h>
#include <string.h>

#include "os/os.h"

enum {
    REGISTRY_LINGER_BYTES = 256 * 1024, /* so that outside readers can name short-lived code */
    REGISTRY_RING_BYTES = JSCOPE_LIVE_RING * sizeof(struct jscope_live_change),
    /* Reclaiming takes atomic steps, so it waits for this much. */
    REGISTRY_RECLAIM_BYTES = 8192,
    REGISTRY_RECLAIM_NODES = 32
};

static struct jscope_cell *registry_cell(const struct jscope_registry *registry, uint32_t ticket)
{
    return jscope_pool_slot(&registry->cells, ticket);
}

static size_t registry_size(const struct jscope_cell *cell)
{
    return (size_t)jscope_cell_size(cell->label_length, cell->payload_size);
}

static struct jscope_index *registry_index(struct jscope_registry *registry, uint32_t type)
{
    if (type == JSCOPE_CELL_CODE)
        return &registry->code;
    return type == JSCOPE_CELL_SOURCE ? &registry->sources : &registry->images;
}

int jscope_registry_open(struct jscope_registry *registry, const struct jscope_heap *heap,
                         struct jscope_live_scope *live)
{
    registry->live = live;
    registry->arena = (struct jscope_arena){heap, &live->totals[JSCOPE_LIVE_MEMORY], NULL};
    registry->cells.arena = registry->nodes.arena = &registry->arena;
    registry->cells.live = live;
    registry->code.pool = registry->sources.pool = registry->images.pool = &registry->nodes;
    registry->ring = jscope_arena_take(&registry->arena, REGISTRY_RING_BYTES);
    jscope_word_set(&live->ring, (uintptr_t)registry->ring);
    return registry->ring ? 0 : -ENOMEM;
}

void jscope_registry_close(struct jscope_registry *registry)
{
    while (registry->grace.readers[0] || registry->grace.readers[1])
        jscope_os_yield();
    jscope_pool_free(&registry->cells);
    jscope_pool_free(&registry->nodes);
    jscope_arena_give(&registry->arena, registry->ring, REGISTRY_RING_BYTES);
}

void jscope_registry_read_clock(struct jscope_registry *registry)
{
    uint64_t now = jscope_os_now();
    if (now > registry->time)
        registry->time = now - 1;
}

struct jscope_cell *jscope_registry_reserve(struct jscope_registry *registry,
                                            enum jscope_cell_type type, const char *label,
                                            size_t label_length, size_t payload_size)
{
    size_t size = (size_t)jscope_cell_size(label_length, payload_size);
    uint32_t ticket;
    if (!jscope_index_reserve(registry_index(registry, type)))
        return NULL;
    struct jscope_cell *cell = jscope_pool_take(&registry->cells, size, &ticket);
    if (!cell)
        return NULL;
    atomic_store_explicit(&cell->check, 0, memory_order_relaxed);
    cell->label_length = (uint32_t)label_length;
    cell->payload_size = (uint32_t)payload_size;
    cell->type = (uint16_t)type;
    cell->tier = 0;
    cell->link = ticket;
    memset((char *)cell + size - 8, 0, 8);
    memset((char *)jscope_cell_payload(cell) - 8, 0, 8);
    memcpy(jscope_cell_label(cell), label, label_length);
    return cell;
}

static inline void registry_announce(struct jscope_registry *registry,
                                     const struct jscope_cell *cell, uint64_t sign)
{
    struct jscope_live_scope *live = registry->live;
    uint64_t number = jscope_word_get(&live->changes);
    struct jscope_live_change *change = &registry->ring[number % JSCOPE_LIVE_RING];
    jscope_word_set(&change->cell, (uintptr_t)cell);
    jscope_word_set(&change->time, registry->time);
    jscope_word_set(&live->changes, number + 1);
    if (cell->type == JSCOPE_CELL_CODE) {
        jscope_word_add(&live->tiers[cell->tier].functions, sign);
        jscope_word_add(&live->tiers[cell->tier].bytes, sign * cell->length);
    }
}

void jscope_registry_publish(struct jscope_registry *registry, struct jscope_cell *cell)
{
    cell->added = ++registry->time;
    jscope_word_set(&cell->until, cell->added);
    jscope_index_insert(registry_index(registry, cell->type), cell);
    uint32_t check = jscope_cell_check(cell, (uintptr_t)cell, registry->live->salt);
    atomic_store_explicit(&cell->check, check, memory_order_release);
    registry_announce(registry, cell, 1);
}

void jscope_registry_retire(struct jscope_registry *registry, struct jscope_cell *cell)
{
    jscope_index_remove(registry_index(registry, cell->type), cell);
    jscope_word_set(&cell->until, ++registry->time);
    registry_announce(registry, cell, UINT64_MAX);
    *(registry->first_dead ? &registry->last_dead->link : &registry->first_dead) = cell->link;
    cell->link = 0;
    registry->last_dead = cell;
    registry->dead_bytes += registry_size(cell);
}

static void registry_reclaim(struct jscope_registry *registry)
{
    for (uint32_t ticket = registry->unlinked[1], next; ticket; ticket = next) {
        struct jscope_cell *cell = registry_cell(registry, ticket);
        next = cell->link;
        registry->unlinked_bytes -= registry_size(cell);
        atomic_store_explicit(&cell->check, 0, memory_order_relaxed);
        jscope_pool_give(&registry->cells, ticket);
    }
    registry->unlinked[1] = registry->unlinked[0];
    registry->unlinked[0] = 0;
    jscope_index_reclaim(&registry->code);
    jscope_index_reclaim(&registry->sources);
    jscope_index_reclaim(&registry->images);
}

void jscope_registry_tidy(struct jscope_registry *registry)
{
    while (registry->dead_bytes > REGISTRY_LINGER_BYTES &&
           registry->dead_bytes > registry->history_budget) {
        uint32_t ticket = registry->first_dead;
        struct jscope_cell *cell = registry_cell(registry, ticket);
        registry->first_dead = cell->link;
        registry->dead_bytes -= registry_size(cell);
        registry->unlinked_bytes += registry_size(cell);
        cell->link = registry->unlinked[0];
        registry->unlinked[0] = ticket;
    }
    uint32_t nodes = registry->code.unlinked_count + registry->sources.unlinked_count +
                     registry->images.unlinked_count;
    if (registry->unlinked_bytes < REGISTRY_RECLAIM_BYTES && nodes < REGISTRY_RECLAIM_NODES)
        return;
    for (int step = 0; step < 2 && jscope_grace_step(&registry->grace); step++)
        registry_reclaim(registry);
}

struct jscope_cell *jscope_registry_next_dead(const struct jscope_registry *registry,
                                              const struct jscope_cell *cell)
{
    if (cell)
        return registry_cell(registry, cell->link);
    /* More may linger than the history was asked to keep. */
    struct jscope_cell *first = registry_cell(registry, registry->first_dead);
    for (size_t bytes = registry->dead_bytes; first; first = registry_cell(registry, first->link)) {
        if (bytes <= registry->history_budget &&
            jscope_word_get(&first->until) > registry->history_start)
            break;
        bytes -= registry_size(first);
    }
    return first;
}
