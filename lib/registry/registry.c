#include "registry/registry.h"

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

static struct jscope_record *registry_record(const struct jscope_registry *registry,
                                             uint32_t handle)
{
    return jscope_pool_slot(&registry->records, handle);
}

static size_t registry_size(const struct jscope_record *record)
{
    return (size_t)jscope_record_size(record->label_length, record->payload_size);
}

static struct jscope_index *registry_index(struct jscope_registry *registry, uint32_t type)
{
    if (type == JSCOPE_RECORD_CODE)
        return &registry->code;
    return type == JSCOPE_RECORD_SOURCE ? &registry->sources : &registry->images;
}

int jscope_registry_open(struct jscope_registry *registry, const struct jscope_heap *heap,
                         struct jscope_live_scope *live)
{
    registry->live = live;
    registry->arena = (struct jscope_arena){heap, &live->totals[JSCOPE_LIVE_MEMORY], NULL};
    registry->records.arena = registry->nodes.arena = &registry->arena;
    registry->records.live = live;
    registry->code.pool = registry->sources.pool = registry->images.pool = &registry->nodes;
    registry->ring = jscope_arena_take(&registry->arena, REGISTRY_RING_BYTES);
    jscope_word_set(&live->ring, (uintptr_t)registry->ring);
    return registry->ring ? 0 : -ENOMEM;
}

void jscope_registry_close(struct jscope_registry *registry)
{
    while (registry->grace.readers[0] || registry->grace.readers[1])
        jscope_os_yield();
    jscope_pool_free(&registry->records);
    jscope_pool_free(&registry->nodes);
    jscope_arena_give(&registry->arena, registry->ring, REGISTRY_RING_BYTES);
}

void jscope_registry_read_clock(struct jscope_registry *registry)
{
    uint64_t now = jscope_os_now();
    if (now > registry->time)
        registry->time = now - 1;
}

struct jscope_record *jscope_registry_reserve(struct jscope_registry *registry,
                                              enum jscope_record_type type, const char *label,
                                              size_t label_length, size_t payload_size)
{
    size_t size = (size_t)jscope_record_size(label_length, payload_size);
    uint32_t handle;
    if (!jscope_index_reserve(registry_index(registry, type)))
        return NULL;
    struct jscope_record *record = jscope_pool_take(&registry->records, size, &handle);
    if (!record)
        return NULL;
    atomic_store_explicit(&record->check, 0, memory_order_relaxed);
    record->label_length = (uint32_t)label_length;
    record->payload_size = (uint32_t)payload_size;
    record->type = (uint16_t)type;
    record->tier = 0;
    record->link = handle;
    memset((char *)record + size - 8, 0, 8);
    memset((char *)jscope_record_payload(record) - 8, 0, 8);
    memcpy(jscope_record_label(record), label, label_length);
    return record;
}

static inline void registry_announce(struct jscope_registry *registry,
                                     const struct jscope_record *record, uint64_t sign)
{
    struct jscope_live_scope *live = registry->live;
    uint64_t number = jscope_word_get(&live->changes);
    struct jscope_live_change *change = &registry->ring[number % JSCOPE_LIVE_RING];
    jscope_word_set(&change->record, (uintptr_t)record);
    jscope_word_set(&change->time, registry->time);
    jscope_word_set(&live->changes, number + 1);
    if (record->type == JSCOPE_RECORD_CODE) {
        jscope_word_add(&live->tiers[record->tier].functions, sign);
        jscope_word_add(&live->tiers[record->tier].bytes, sign * record->length);
    }
}

void jscope_registry_publish(struct jscope_registry *registry, struct jscope_record *record)
{
    record->added = ++registry->time;
    jscope_word_set(&record->until, record->added);
    jscope_index_insert(registry_index(registry, record->type), record);
    uint32_t check = jscope_record_check(record, (uintptr_t)record, registry->live->salt);
    atomic_store_explicit(&record->check, check, memory_order_release);
    registry_announce(registry, record, 1);
}

void jscope_registry_retire(struct jscope_registry *registry, struct jscope_record *record)
{
    jscope_index_remove(registry_index(registry, record->type), record);
    jscope_word_set(&record->until, ++registry->time);
    registry_announce(registry, record, UINT64_MAX);
    *(registry->first_dead ? &registry->last_dead->link : &registry->first_dead) = record->link;
    record->link = 0;
    registry->last_dead = record;
    registry->dead_bytes += registry_size(record);
}

static void registry_reclaim(struct jscope_registry *registry)
{
    for (uint32_t handle = registry->unlinked[1], next; handle; handle = next) {
        struct jscope_record *record = registry_record(registry, handle);
        next = record->link;
        registry->unlinked_bytes -= registry_size(record);
        atomic_store_explicit(&record->check, 0, memory_order_relaxed);
        jscope_pool_give(&registry->records, handle);
    }
    registry->unlinked[1] = registry->unlinked[0];
    registry->unlinked[0] = 0;
    jscope_index_reclaim(&registry->code);
    jscope_index_reclaim(&registry->sources);
    jscope_index_reclaim(&registry->images);
}

void jscope_registry_collect(struct jscope_registry *registry)
{
    while (registry->dead_bytes > REGISTRY_LINGER_BYTES &&
           registry->dead_bytes > registry->history_budget) {
        uint32_t handle = registry->first_dead;
        struct jscope_record *record = registry_record(registry, handle);
        registry->first_dead = record->link;
        registry->dead_bytes -= registry_size(record);
        registry->unlinked_bytes += registry_size(record);
        record->link = registry->unlinked[0];
        registry->unlinked[0] = handle;
    }
    uint32_t nodes = registry->code.unlinked_count + registry->sources.unlinked_count +
                     registry->images.unlinked_count;
    if (registry->unlinked_bytes < REGISTRY_RECLAIM_BYTES && nodes < REGISTRY_RECLAIM_NODES)
        return;
    for (int step = 0; step < 2 && jscope_grace_step(&registry->grace); step++)
        registry_reclaim(registry);
}

struct jscope_record *jscope_registry_next_dead(const struct jscope_registry *registry,
                                                const struct jscope_record *record)
{
    if (record)
        return registry_record(registry, record->link);
    /* More may linger than the history was asked to keep. */
    struct jscope_record *first = registry_record(registry, registry->first_dead);
    for (size_t bytes = registry->dead_bytes; first;
         first = registry_record(registry, first->link)) {
        if (bytes <= registry->history_budget &&
            jscope_word_get(&first->until) > registry->history_start)
            break;
        bytes -= registry_size(first);
    }
    return first;
}
