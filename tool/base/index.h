/* A hash index over items that live in the caller's own array. It holds only their numbers.
 *
 *     struct index_probe probe = index_probe(&index, hash);
 *     for (uint32_t id; index_next(&probe, &id);)
 *         if (equal(&items[id], key))
 *             return id;
 *     index_add(&index, hash, new_id);
 */
#ifndef TOOL_BASE_INDEX_H
#define TOOL_BASE_INDEX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/hash.h"

struct index_slot {
    uint32_t hash;
    uint32_t id_plus_one; /* 0 in an empty slot */
};

/* Zero is empty. */
struct index {
    struct index_slot *slots;
    size_t mask, count;
};

struct index_probe {
    const struct index *index;
    size_t at;
    uint32_t hash;
};

static inline struct index_probe index_probe(const struct index *index, uint64_t hash)
{
    return (struct index_probe){index, (uint32_t)hash & index->mask, (uint32_t)hash};
}

/* Gives the next item that may have the probe's hash. */
static inline bool index_next(struct index_probe *probe, uint32_t *id)
{
    const struct index *index = probe->index;
    while (index->slots && index->slots[probe->at].id_plus_one) {
        struct index_slot slot = index->slots[probe->at];
        probe->at = (probe->at + 1) & index->mask;
        if (slot.hash == probe->hash) {
            *id = slot.id_plus_one - 1;
            return true;
        }
    }
    return false;
}

void index_add(struct index *index, uint64_t hash, uint32_t id);

/* Leaves it empty and usable. */
void index_free(struct index *index);

/* Mixes one more word into a hash, which may start as any value. Unlike jscope_hash_word, it
 * tells (a, b) from (b, a), so it serves for pairs of small numbers. */
static inline uint64_t hash_word(uint64_t hash, uint64_t word)
{
    __extension__ unsigned __int128 product =
        (unsigned __int128)((hash * 0xff51afd7ed558ccdU) ^ word ^ 0x2d358dccaa6c78a5U) *
        0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t length)
{
    return hash_word(hash, jscope_hash(0, bytes, length));
}

#endif
