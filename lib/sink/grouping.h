/* Debuggers and libgcc slow down with every object that is registered with them. A grouping
 * therefore merges neighbouring functions into groups, and has its sink register one object for
 * each group. The address spans of groups never overlap, since libgcc and GDB both lose code if
 * they do. docs/debuggers.md has the rules.
 *
 * A function's weight stands for the cost of encoding it again, and limits the size of its
 * group. */
#ifndef JSCOPE_SINK_GROUPING_H
#define JSCOPE_SINK_GROUPING_H

#include <stdbool.h>

#include "base/buf.h"

/* The first member of a sink's data for one function. It never moves while the function lives. */
struct jscope_group_node {
    struct jscope_group_node *newer, *older;
    size_t size;
    bool is_added;
};

struct jscope_group_item {
    uint64_t start;
    uint32_t length;
    uint32_t weight;
    struct jscope_group_node *node;
};

struct jscope_group {
    struct jscope_group *next;
    void *object; /* the sink's */
    uint64_t start, end, weight;
    size_t count;
    struct jscope_group_item items[]; /* in address order */
};

struct jscope_grouping;

/* What a sink does with groups. `publish` registers a group, and `withdraw` unregisters it; a group
 * is published before those that it replaces are withdrawn. The calls run under
 * JSCOPE_GLOBAL_SINKS, and another scope's report may cause them. */
struct jscope_grouping_kind {
    uint32_t capacity; /* the weight of a full group */
    bool avoids_holes; /* keep pages that others may map out of the spans, while that is cheap */

    int (*build)(struct jscope_grouping *grouping, struct jscope_group *group);
    void (*publish)(struct jscope_grouping *grouping, struct jscope_group *group);
    void (*withdraw)(struct jscope_grouping *grouping, struct jscope_group *group);
    void (*discard)(struct jscope_grouping *grouping,
                    struct jscope_group *group); /* undoes build */

    /* Optional. Ends a round of publishing and withdrawing. */
    void (*finish)(struct jscope_grouping *grouping);
    /* Optional, for each single function. One is added only after those that it evicts are
     * removed. */
    void (*add_function)(struct jscope_grouping *grouping, struct jscope_group_node *node);
    void (*remove_function)(struct jscope_grouping *grouping, struct jscope_group_node *node);
};

struct jscope_grouping {
    const struct jscope_grouping_kind *kind;
    const struct jscope_heap *heap;
    struct jscope_grouping *next; /* in a ring of all in this copy of the library */
    struct jscope_group_node *newest;
    size_t node_count;
    uint64_t credit; /* weight that has been added, and not yet spent on merging full groups */
    bool is_crowded; /* it has too many groups to avoid holes */
    struct jscope_buf groups;       /* pointers, in address order */
    struct jscope_buf changes;      /* items since the last commit; a removal has no node */
    struct jscope_buf merged, dead; /* scratch space for items, and for pointers to nodes */
    struct jscope_group *replaced;  /* to be withdrawn, first to last */
    struct jscope_group **replaced_end;
};

void jscope_grouping_open(struct jscope_grouping *grouping, const struct jscope_grouping_kind *kind,
                          const struct jscope_heap *heap);

/* Withdraws everything, but keeps the nodes, which other threads may still be reading. After it,
 * only closing is left. */
void jscope_grouping_withdraw_all(struct jscope_grouping *grouping);

/* Withdraws and frees everything. Does nothing to a zeroed grouping. */
void jscope_grouping_close(struct jscope_grouping *grouping);

/* Adding gives a node of `size` bytes for the sink to fill. Additions and removals take effect at
 * the next commit. After NULL or an error, the grouping can only be closed. */
void *jscope_grouping_add(struct jscope_grouping *grouping, uint64_t start, uint64_t length,
                          uint32_t weight, size_t size);
int jscope_grouping_remove(struct jscope_grouping *grouping, uint64_t start, uint64_t length);
int jscope_grouping_commit(struct jscope_grouping *grouping);

/* These need JSCOPE_GLOBAL_SINKS. The first gives the node that covers an address, from this kind
 * of sink in any scope, or NULL. The second gives the lowest address in this grouping, or 0. */
const struct jscope_group_node *jscope_grouping_node_at(const struct jscope_grouping *grouping,
                                                        uint64_t address);
uint64_t jscope_grouping_lowest(const struct jscope_grouping *grouping);

/* Empties scratch space, and frees it if an unusually large job made it grow. */
void jscope_grouping_trim(struct jscope_buf *scratch);

#endif
