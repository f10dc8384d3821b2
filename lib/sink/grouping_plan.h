/* Decides which functions share a group. Nothing here changes a grouping. */
#ifndef JSCOPE_SINK_GROUPING_PLAN_H
#define JSCOPE_SINK_GROUPING_PLAN_H

#include "sink/grouping.h"

#define JSCOPE_GROUPING_MIN_MERGED 16u /* neighbours that are worth merging */

/* The groups from `first` up to `last`, and the changes among them. */
struct jscope_grouping_run {
    size_t first, last;
    const struct jscope_group_item *changes;
    size_t change_count;
    uint64_t share;   /* the weight at which a new group ends */
    uint64_t barrier; /* an address that no new group may span */
    uint64_t cost;    /* to the grouping's credit */
};

static inline struct jscope_group **jscope_grouping_groups(const struct jscope_grouping *grouping)
{
    return (void *)grouping->groups.data;
}

static inline size_t jscope_grouping_count(const struct jscope_grouping *grouping)
{
    return grouping->groups.size / sizeof(struct jscope_group *);
}

static inline uint64_t jscope_group_item_end(const struct jscope_group_item *item)
{
    return item->start + item->length;
}

/* The index of the first group that ends above `address`. */
size_t jscope_grouping_plan_find(const struct jscope_grouping *grouping, uint64_t address);

/* The run for the first of a commit's sorted changes that are not yet `done`. */
struct jscope_grouping_run jscope_grouping_plan_changes(const struct jscope_grouping *grouping,
                                                        const struct jscope_group_item *changes,
                                                        size_t done, size_t count);

/* The run that splits a group at another scope's address. False if no group spans that. */
bool jscope_grouping_plan_split(const struct jscope_grouping *grouping, uint64_t address,
                                struct jscope_grouping_run *run);

/* How many of a run's remaining items make up its next group. Sets their weight. */
size_t jscope_grouping_plan_next(const struct jscope_grouping *grouping,
                                 const struct jscope_grouping_run *run,
                                 const struct jscope_group_item *items, size_t count,
                                 uint64_t *weight);

#endif
