/* Debuggers and libgcc slow down with every object that they are told of, so functions are merged
 * into groups of neighbours, with one object for each group. The spans of groups never overlap,
 * since libgcc and GDB both lose code if they do. docs/debuggers.md has the rules. */
#ifndef JSCOPE_SINK_GROUPING_H
#define JSCOPE_SINK_GROUPING_H

#include <stdbool.h>

#include "base/buf.h"

/* The start of a sink's data for one function, which stays where it is until that is removed. */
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

/* One for each sink. The calls run under the lock that all scopes' sinks share, and perhaps for
 * another scope's report. A group is published before those that it replaces are withdrawn. */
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
    /* Optional. A function is admitted after those that it evicts have been dismissed. */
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

/* Gives a node of `size` bytes to fill. It and a removal take effect at the next commit. After NULL
 * or an error, only closing is left. */
void *jscope_grouping_add(struct jscope_grouping *grouping, uint64_t start, uint64_t length,
                          uint32_t weight, size_t size);
int jscope_grouping_remove(struct jscope_grouping *grouping, uint64_t start, uint64_t length);
int jscope_grouping_commit(struct jscope_grouping *grouping);

/* Under JSCOPE_GLOBAL_SINKS: the node that this kind of sink has for an address, in any scope, or
 * NULL; and the lowest address that this scope's has, or 0. */
const struct jscope_group_node *jscope_grouping_node_at(const struct jscope_grouping *grouping,
                                                        uint64_t address);
uint64_t jscope_grouping_lowest(const struct jscope_grouping *grouping);

/* Empties scratch space, and frees it if an unusually large job made it grow. */
void jscope_grouping_trim(struct jscope_buf *scratch);

#endif
