/* The address index: a B+ tree of records, ordered by their start. It has one writer, and its
 * readers take no lock. */
#ifndef JSCOPE_REGISTRY_INDEX_H
#define JSCOPE_REGISTRY_INDEX_H

#include "registry/pool.h"

#define JSCOPE_INDEX_DEPTH 24

struct jscope_index {
    struct jscope_pool *pool; /* of nodes */
    struct jscope_node *_Atomic root;
    /* Nodes that await reuse, by the number of grace steps since they were unlinked. */
    struct jscope_node *unlinked[2];
    uint32_t unlinked_count;
    struct jscope_node *spare; /* taken ahead, so that inserting cannot fail */
    uint32_t spare_count;

    /* The writer's last path through the tree, from the leaf up. It is reused for any key from
     * `low` to `high`. */
    bool has_path;
    uint32_t height;
    uint64_t low, high;
    struct jscope_node *path[JSCOPE_INDEX_DEPTH];
    uint32_t turns[JSCOPE_INDEX_DEPTH];
};

/* The last record that starts at or before `key`, or NULL. For readers inside a grace period. */
struct jscope_record *jscope_index_peek(const struct jscope_index *index, uint64_t key);

/* The same for the writer; and the first record that starts at or after `key`. */
struct jscope_record *jscope_index_floor(struct jscope_index *index, uint64_t key);
struct jscope_record *jscope_index_ceiling(const struct jscope_index *index, uint64_t key);

/* The most nodes that one insert can need: it may split every level, and add a root. */
static inline uint32_t jscope_index_worst_need(const struct jscope_index *index)
{
    return 2 * (index->height + 1) + 1;
}

bool jscope_index_preallocate(struct jscope_index *index, uint32_t count);

/* Makes sure that one insert, after any number of removals, will succeed. */
static inline bool jscope_index_reserve(struct jscope_index *index)
{
    uint32_t need = jscope_index_worst_need(index);
    return index->spare_count >= need || jscope_index_preallocate(index, need);
}

void jscope_index_insert(struct jscope_index *index, struct jscope_record *record);

/* Never fails for lack of memory. */
void jscope_index_remove(struct jscope_index *index, const struct jscope_record *record);

/* Call after each successful grace step. */
void jscope_index_reclaim(struct jscope_index *index);

#endif
