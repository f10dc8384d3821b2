#include "sink/grouping.h"

#include <errno.h>

#include "base/sort.h"
#include "os/os.h"
#include "sink/grouping_plan.h"

#define GROUPING_CROWD 256u /* groups from which holes are no longer avoided */

/* The head of the ring of groupings, under JSCOPE_GLOBAL_SINKS. */
static struct jscope_grouping grouping_ring = {.next = &grouping_ring};

static size_t grouping_group_size(size_t count)
{
    return sizeof(struct jscope_group) + count * sizeof(struct jscope_group_item);
}

static struct jscope_group *grouping_build(struct jscope_grouping *grouping,
                                           const struct jscope_group_item *items, size_t count,
                                           uint64_t weight)
{
    struct jscope_group *group = jscope_alloc(grouping->heap, grouping_group_size(count));
    if (!group)
        return NULL;
    *group = (struct jscope_group){.start = items->start,
                                   .end = jscope_group_item_end(&items[count - 1]),
                                   .weight = weight,
                                   .count = count};
    memcpy(group->items, items, count * sizeof *items);
    if (grouping->kind->build(grouping, group) == 0)
        return group;
    jscope_free(grouping->heap, group, grouping_group_size(count));
    return NULL;
}

static void grouping_discard(struct jscope_grouping *grouping, struct jscope_group *group)
{
    grouping->kind->discard(grouping, group);
    jscope_free(grouping->heap, group, grouping_group_size(group->count));
}

/* Builds groups from the merged items into a list that starts with the highest. */
static int grouping_cut(struct jscope_grouping *grouping, const struct jscope_grouping_run *run,
                        struct jscope_group **built, size_t *built_count)
{
    const struct jscope_group_item *items = (void *)grouping->merged.data;
    size_t count = grouping->merged.size / sizeof *items;
    for (size_t done = 0, taken; done < count; done += taken) {
        uint64_t weight;
        taken = jscope_grouping_plan_next(grouping, run, items + done, count - done, &weight);
        struct jscope_group *group = grouping_build(grouping, items + done, taken, weight);
        if (!group)
            return -ENOMEM;
        group->next = *built;
        *built = group;
        if (jscope_grouping_count(grouping) + ++*built_count > GROUPING_CROWD)
            grouping->is_crowded = true;
    }
    return 0;
}

/* Replaces a run's groups by new ones for the merged items.
 *
 * libgcc searches only the table with the highest start at or below an address. So that this is the
 * right one at every moment, new groups are published downwards and old ones withdrawn upwards. */
static int grouping_replace(struct jscope_grouping *grouping, const struct jscope_grouping_run *run)
{
    struct jscope_group *built = NULL;
    size_t built_count = 0, count = jscope_grouping_count(grouping);
    int error = grouping->merged.error;
    if (error == 0)
        error = grouping_cut(grouping, run, &built, &built_count);
    if (error == 0 && !jscope_buf_extend(&grouping->groups, built_count * sizeof built))
        error = -ENOMEM;
    if (error) {
        for (struct jscope_group *next; built; built = next) {
            next = built->next;
            grouping_discard(grouping, built);
        }
        grouping->groups.error = 0;
        return error;
    }

    struct jscope_group **groups = jscope_grouping_groups(grouping);
    for (size_t i = run->first; i < run->last; i++) {
        groups[i]->next = NULL;
        *grouping->replaced_end = groups[i];
        grouping->replaced_end = &groups[i]->next;
    }
    size_t at = run->first + built_count;
    memmove(groups + at, groups + run->last, (count - run->last) * sizeof *groups);
    grouping->groups.size = (at + count - run->last) * sizeof *groups;
    for (; built; built = built->next) {
        groups[--at] = built;
        grouping->kind->publish(grouping, built);
    }
    return 0;
}

static void grouping_withdraw_replaced(struct jscope_grouping *grouping)
{
    while (grouping->replaced) {
        struct jscope_group *group = grouping->replaced;
        grouping->replaced = group->next;
        grouping->kind->withdraw(grouping, group);
        grouping_discard(grouping, group);
    }
    grouping->replaced_end = &grouping->replaced;
    if (grouping->kind->finish)
        grouping->kind->finish(grouping);
}

/* A removal cancels the oldest item at its address, which is among the last merged. */
static void grouping_merge_change(struct jscope_grouping *grouping,
                                  const struct jscope_group_item *change)
{
    if (change->node) {
        jscope_buf_put(&grouping->merged, change, sizeof *change);
        return;
    }
    struct jscope_group_item *items = (void *)grouping->merged.data;
    size_t count = grouping->merged.size / sizeof *items, oldest = count;
    while (oldest > 0 && items[oldest - 1].start == change->start)
        oldest--;
    if (oldest == count)
        return;
    jscope_buf_put(&grouping->dead, &items[oldest].node, sizeof items->node);
    memmove(items + oldest, items + oldest + 1, (count - oldest - 1) * sizeof *items);
    grouping->merged.size -= sizeof *items;
}

static void grouping_merge(struct jscope_grouping *grouping, const struct jscope_grouping_run *run)
{
    size_t done = 0;
    jscope_buf_clear(&grouping->merged);
    for (size_t i = run->first; i < run->last; i++) {
        const struct jscope_group *group = jscope_grouping_groups(grouping)[i];
        for (size_t from = 0, to = 0; from < group->count; from = to) {
            uint64_t next = done < run->change_count ? run->changes[done].start : UINT64_MAX;
            while (to < group->count && group->items[to].start <= next)
                to++;
            jscope_buf_put(&grouping->merged, group->items + from,
                           (to - from) * sizeof *group->items);
            if (to < group->count)
                grouping_merge_change(grouping, &run->changes[done++]);
        }
    }
    while (done < run->change_count)
        grouping_merge_change(grouping, &run->changes[done++]);
}

/* Splits the groups of other scopes that span a new function. */
static int grouping_make_way(const struct jscope_grouping *grouping,
                             const struct jscope_group_item *item)
{
    int error = 0;
    for (struct jscope_grouping *other = grouping->next; other != grouping && error == 0;
         other = other->next) {
        struct jscope_grouping_run run;
        if (other->kind != grouping->kind || !jscope_grouping_plan_split(other, item->start, &run))
            continue;
        grouping_merge(other, &run);
        error = grouping_replace(other, &run);
        grouping_withdraw_replaced(other);
    }
    return error;
}

static int grouping_apply(struct jscope_grouping *grouping, const struct jscope_group_item *changes,
                          size_t count)
{
    const uint64_t most_credit =
        (uint64_t)2 * JSCOPE_GROUPING_MIN_MERGED * grouping->kind->capacity;
    int error = 0;
    for (size_t i = 0; i < count && error == 0; i++) {
        if (changes[i].node)
            error = grouping_make_way(grouping, &changes[i]);
        grouping->credit += changes[i].weight;
    }
    grouping->credit = grouping->credit < most_credit ? grouping->credit : most_credit;
    for (size_t done = 0; done < count && error == 0;) {
        struct jscope_grouping_run run =
            jscope_grouping_plan_changes(grouping, changes, done, count);
        done += run.change_count;
        grouping->credit -= run.cost;
        grouping_merge(grouping, &run);
        error = grouping_replace(grouping, &run);
    }
    /* Last, so that a debugger sees moved code in its new place before it loses the old. */
    grouping_withdraw_replaced(grouping);
    return error ? error : grouping->dead.error;
}

static void grouping_release(struct jscope_grouping *grouping, struct jscope_group_node *node)
{
    if (node->is_added && grouping->kind->remove_function)
        grouping->kind->remove_function(grouping, node);
    *(node->newer ? &node->newer->older : &grouping->newest) = node->older;
    if (node->older)
        node->older->newer = node->newer;
    grouping->node_count--;
    jscope_free(grouping->heap, node, node->size);
}

static void grouping_update_nodes(struct jscope_grouping *grouping)
{
    struct jscope_group_node **dead = (void *)grouping->dead.data;
    for (size_t i = 0; i < grouping->dead.size / sizeof *dead; i++)
        grouping_release(grouping, dead[i]);
    struct jscope_group_node *node = grouping->newest;
    for (; node && !node->is_added; node = node->older) {
        node->is_added = true;
        if (grouping->kind->add_function)
            grouping->kind->add_function(grouping, node);
    }
    if (grouping->node_count < GROUPING_CROWD / 2)
        grouping->is_crowded = false;
}

static bool grouping_is_before(const void *a, const void *b)
{
    const struct jscope_group_item *left = a, *right = b;
    return left->start < right->start;
}

void jscope_grouping_trim(struct jscope_buf *scratch)
{
    if (scratch->capacity > 1u << 20)
        jscope_buf_free(scratch);
    jscope_buf_clear(scratch);
}

int jscope_grouping_commit(struct jscope_grouping *grouping)
{
    struct jscope_group_item *changes = (void *)grouping->changes.data;
    size_t count = grouping->changes.size / sizeof *changes;
    int error = jscope_sort(grouping->heap, changes, count, sizeof *changes, grouping_is_before);
    if (error || count == 0)
        return error;

    jscope_mutex_lock(jscope_os_global(JSCOPE_GLOBAL_SINKS));
    error = grouping_apply(grouping, changes, count);
    if (error == 0)
        grouping_update_nodes(grouping);
    jscope_grouping_trim(&grouping->changes);
    jscope_grouping_trim(&grouping->merged);
    jscope_grouping_trim(&grouping->dead);
    jscope_mutex_unlock(jscope_os_global(JSCOPE_GLOBAL_SINKS));
    return error;
}

void *jscope_grouping_add(struct jscope_grouping *grouping, uint64_t start, uint64_t length,
                          uint32_t weight, size_t size)
{
    struct jscope_group_node *node = jscope_alloc(grouping->heap, size);
    if (!node)
        return NULL;
    *node = (struct jscope_group_node){.older = grouping->newest, .size = size};
    if (grouping->newest)
        grouping->newest->newer = node;
    grouping->newest = node;
    grouping->node_count++;
    struct jscope_group_item item = {start, (uint32_t)length, weight, node};
    jscope_buf_put(&grouping->changes, &item, sizeof item);
    return grouping->changes.error ? NULL : node;
}

int jscope_grouping_remove(struct jscope_grouping *grouping, uint64_t start, uint64_t length)
{
    struct jscope_group_item item = {.start = start, .length = (uint32_t)length};
    jscope_buf_put(&grouping->changes, &item, sizeof item);
    return grouping->changes.error;
}

void jscope_grouping_open(struct jscope_grouping *grouping, const struct jscope_grouping_kind *kind,
                          const struct jscope_heap *heap)
{
    *grouping =
        (struct jscope_grouping){.kind = kind, .heap = heap, .replaced_end = &grouping->replaced};
    grouping->groups.heap = grouping->changes.heap = grouping->merged.heap = grouping->dead.heap =
        heap;
    jscope_mutex_lock(jscope_os_global(JSCOPE_GLOBAL_SINKS));
    grouping->next = grouping_ring.next;
    grouping_ring.next = grouping;
    jscope_mutex_unlock(jscope_os_global(JSCOPE_GLOBAL_SINKS));
}

const struct jscope_group_node *jscope_grouping_node_at(const struct jscope_grouping *grouping,
                                                        uint64_t address)
{
    const struct jscope_grouping *other = grouping;
    do {
        size_t index = jscope_grouping_plan_find(other, address);
        if (other->kind != grouping->kind || index == jscope_grouping_count(other))
            continue;
        const struct jscope_group *group = jscope_grouping_groups(other)[index];
        for (size_t i = 0; i < group->count && group->items[i].start <= address; i++)
            if (address < jscope_group_item_end(&group->items[i]))
                return group->items[i].node;
    } while ((other = other->next) != grouping);
    return NULL;
}

uint64_t jscope_grouping_lowest(const struct jscope_grouping *grouping)
{
    return jscope_grouping_count(grouping) ? jscope_grouping_groups(grouping)[0]->start : 0;
}

void jscope_grouping_withdraw_all(struct jscope_grouping *grouping)
{
    jscope_mutex_lock(jscope_os_global(JSCOPE_GLOBAL_SINKS));
    for (size_t i = jscope_grouping_count(grouping); i-- > 0;) {
        grouping->kind->withdraw(grouping, jscope_grouping_groups(grouping)[i]);
        grouping_discard(grouping, jscope_grouping_groups(grouping)[i]);
    }
    jscope_buf_clear(&grouping->groups);
    jscope_buf_clear(&grouping->changes);
    for (struct jscope_group_node *node = grouping->newest; node; node = node->older) {
        if (node->is_added && grouping->kind->remove_function)
            grouping->kind->remove_function(grouping, node);
        node->is_added = false;
    }
    jscope_mutex_unlock(jscope_os_global(JSCOPE_GLOBAL_SINKS));
}

void jscope_grouping_close(struct jscope_grouping *grouping)
{
    if (!grouping->kind)
        return;
    jscope_grouping_withdraw_all(grouping);
    jscope_mutex_lock(jscope_os_global(JSCOPE_GLOBAL_SINKS));
    struct jscope_grouping **link = &grouping_ring.next;
    while (*link != grouping)
        link = &(*link)->next;
    *link = grouping->next;
    jscope_mutex_unlock(jscope_os_global(JSCOPE_GLOBAL_SINKS));
    for (struct jscope_group_node *node = grouping->newest, *older; node; node = older) {
        older = node->older;
        grouping_release(grouping, node);
    }
    jscope_buf_free(&grouping->groups);
    jscope_buf_free(&grouping->changes);
    jscope_buf_free(&grouping->merged);
    jscope_buf_free(&grouping->dead);
}
