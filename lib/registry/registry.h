/* The records of live code, sources and images, and those that were removed recently. Only one
 * thread at a time may use it, apart from readers of jscope_index_peek.
 *
 * A record is reserved, filled and published. Later it is retired, but stays readable for a while,
 * and at last it is collected. */
#ifndef JSCOPE_REGISTRY_REGISTRY_H
#define JSCOPE_REGISTRY_REGISTRY_H

#include "registry/grace.h"
#include "registry/index.h"

struct jscope_registry {
    struct jscope_live_scope *live;
    struct jscope_arena arena;
    struct jscope_pool records, nodes;
    struct jscope_index code, sources, images;
    struct jscope_live_change *ring;
    uint64_t time; /* of the latest change */

    /* Retired records, oldest first, which are kept for outside readers and for the history. The
     * `link` of a live record is its own handle, and that of a retired one is the next one's. */
    uint32_t first_dead;
    struct jscope_record *last_dead;
    size_t dead_bytes;
    size_t history_budget;
    uint64_t history_start;

    uint32_t unlinked[2]; /* records that await reuse, by the grace steps since */
    size_t unlinked_bytes;
    struct jscope_grace grace;
};

int jscope_registry_open(struct jscope_registry *registry, const struct jscope_heap *heap,
                         struct jscope_live_scope *live);
void jscope_registry_close(struct jscope_registry *registry);

/* Reads the clock for the changes of one call. Each change gets its own nanosecond from there. */
void jscope_registry_read_clock(struct jscope_registry *registry);

/* Takes all the memory that publishing will need, or gives NULL. The record has its label; the
 * caller sets its start, length, tier and payload, and must publish it before making another. */
struct jscope_record *jscope_registry_reserve(struct jscope_registry *registry,
                                              enum jscope_record_type type, const char *label,
                                              size_t label_length, size_t payload_size);

/* The record must overlap no other. */
void jscope_registry_publish(struct jscope_registry *registry, struct jscope_record *record);

/* The record stays readable until jscope_registry_collect. */
void jscope_registry_retire(struct jscope_registry *registry, struct jscope_record *record);
void jscope_registry_collect(struct jscope_registry *registry);

/* The last record of the index that touches the bytes from `first` to `last`, or NULL. */
static inline struct jscope_record *jscope_registry_touching(struct jscope_index *index,
                                                             uint64_t first, uint64_t last)
{
    struct jscope_record *record = jscope_index_floor(index, last);
    return record && (record->start >= first || first - record->start < record->length) ? record
                                                                                        : NULL;
}

/* The history, oldest first: pass NULL to start. */
struct jscope_record *jscope_registry_next_dead(const struct jscope_registry *registry,
                                                const struct jscope_record *record);

#endif
