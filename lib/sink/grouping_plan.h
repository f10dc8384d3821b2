/* Decides which functions share a group. Nothing here changes a fold. */
#ifndef JSCOPE_SINK_FOLD_PLAN_H
#define JSCOPE_SINK_FOLD_PLAN_H

#include "sink/grouping.h"

#define JSCOPE_FOLD_FAN 16u /* neighbours that are worth folding */

/* The groups from `first` up to `last`, and the changes among them. */
struct jscope_fold_run {
    size_t first, last;
    const struct jscope_fold_item *changes;
    size_t change_count;
    uint64_t share;   /* the weight at which a new group ends */
    uint64_t barrier; /* an address that no new group may span */
    uint64_t cost;    /* to the fold's credit */
};

static inline struct jscope_fold_group **jscope_fold_groups(const struct jscope_fold *fold)
{
    return (void *)fold->groups.data;
}

static inline size_t jscope_fold_count(const struct jscope_fold *fold)
{
    return fold->groups.size / sizeof(struct jscope_fold_group *);
}

static inline uint64_t jscope_fold_item_end(const struct jscope_fold_item *item)
{
    return item->start + item->length;
}

/* The index of the first group that ends above `address`. */
size_t jscope_fold_plan_find(const struct jscope_fold *fold, uint64_t address);

/* The run for the first of a commit's sorted changes that are not yet `done`. */
struct jscope_fold_run jscope_fold_plan_changes(const struct jscope_fold *fold,
                                                const struct jscope_fold_item *changes, size_t done,
                                                size_t count);

/* The run that splits a group at another scope's address. False if no group spans that. */
bool jscope_fold_plan_split(const struct jscope_fold *fold, uint64_t address,
                            struct jscope_fold_run *run);

/* How many of a run's remaining items make up its next group. Sets their weight. */
size_t jscope_fold_plan_group(const struct jscope_fold *fold, const struct jscope_fold_run *run,
                              const struct jscope_fold_item *items, size_t count, uint64_t *weight);

#endif
