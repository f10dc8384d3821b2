#include "sink/grouping.h"

#include <errno.h>

#include "base/sort.h"
#include "os/os.h"
#include "sink/grouping_plan.h"

#define FOLD_CROWD 256u /* groups from which holes are no longer avoided */

/* The head of the ring of folds, under JSCOPE_GLOBAL_SINKS. */
static struct jscope_fold fold_ring = {.next = &fold_ring};

static size_t fold_group_size(size_t count)
{
    return sizeof(struct jscope_fold_group) + count * sizeof(struct jscope_fold_item);
}

static struct jscope_fold_group *fold_build(struct jscope_fold *fold,
                                            const struct jscope_fold_item *items, size_t count,
                                            uint64_t weight)
{
    struct jscope_fold_group *group = jscope_alloc(fold->heap, fold_group_size(count));
    if (!group)
        return NULL;
    *group = (struct jscope_fold_group){.start = items->start,
                                        .end = jscope_fold_item_end(&items[count - 1]),
                                        .weight = weight,
                                        .count = count};
    memcpy(group->items, items, count * sizeof *items);
    if (fold->kind->build(fold, group) == 0)
        return group;
    jscope_free(fold->heap, group, fold_group_size(count));
    return NULL;
}

static void fold_discard(struct jscope_fold *fold, struct jscope_fold_group *group)
{
    fold->kind->discard(fold, group);
    jscope_free(fold->heap, group, fold_group_size(group->count));
}

/* Builds groups from the merged items into a list that starts with the highest. */
static int fold_cut(struct jscope_fold *fold, const struct jscope_fold_run *run,
                    struct jscope_fold_group **built, size_t *built_count)
{
    const struct jscope_fold_item *items = (void *)fold->merged.data;
    size_t count = fold->merged.size / sizeof *items;
    for (size_t done = 0, taken; done < count; done += taken) {
        uint64_t weight;
        taken = jscope_fold_plan_group(fold, run, items + done, count - done, &weight);
        struct jscope_fold_group *group = fold_build(fold, items + done, taken, weight);
        if (!group)
            return -ENOMEM;
        group->next = *built;
        *built = group;
        if (jscope_fold_count(fold) + ++*built_count > FOLD_CROWD)
            fold->is_crowded = true;
    }
    return 0;
}

/* Replaces a run's groups by new ones for the merged items.
 *
 * libgcc searches only the table with the highest start at or below an address. So that this is the
 * right one at every moment, new groups are published downwards and old ones withdrawn upwards. */
static int fold_replace(struct jscope_fold *fold, const struct jscope_fold_run *run)
{
    struct jscope_fold_group *built = NULL;
    size_t built_count = 0, count = jscope_fold_count(fold);
    int error = fold->merged.error;
    if (error == 0)
        error = fold_cut(fold, run, &built, &built_count);
    if (error == 0 && !jscope_buf_extend(&fold->groups, built_count * sizeof built))
        error = -ENOMEM;
    if (error) {
        for (struct jscope_fold_group *next; built; built = next) {
            next = built->next;
            fold_discard(fold, built);
        }
        fold->groups.error = 0;
        return error;
    }

    struct jscope_fold_group **groups = jscope_fold_groups(fold);
    for (size_t i = run->first; i < run->last; i++) {
        groups[i]->next = NULL;
        *fold->replaced_end = groups[i];
        fold->replaced_end = &groups[i]->next;
    }
    size_t at = run->first + built_count;
    memmove(groups + at, groups + run->last, (count - run->last) * sizeof *groups);
    fold->groups.size = (at + count - run->last) * sizeof *groups;
    for (; built; built = built->next) {
        groups[--at] = built;
        fold->kind->publish(fold, built);
    }
    return 0;
}

static void fold_withdraw_replaced(struct jscope_fold *fold)
{
    while (fold->replaced) {
        struct jscope_fold_group *group = fold->replaced;
        fold->replaced = group->next;
        fold->kind->withdraw(fold, group);
        fold_discard(fold, group);
    }
    fold->replaced_end = &fold->replaced;
    if (fold->kind->settle)
        fold->kind->settle(fold);
}

/* A removal cancels the oldest item at its address, which is among the last merged. */
static void fold_merge_change(struct jscope_fold *fold, const struct jscope_fold_item *change)
{
    if (change->node) {
        jscope_buf_put(&fold->merged, change, sizeof *change);
        return;
    }
    struct jscope_fold_item *items = (void *)fold->merged.data;
    size_t count = fold->merged.size / sizeof *items, oldest = count;
    while (oldest > 0 && items[oldest - 1].start == change->start)
        oldest--;
    if (oldest == count)
        return;
    jscope_buf_put(&fold->dead, &items[oldest].node, sizeof items->node);
    memmove(items + oldest, items + oldest + 1, (count - oldest - 1) * sizeof *items);
    fold->merged.size -= sizeof *items;
}

static void fold_merge(struct jscope_fold *fold, const struct jscope_fold_run *run)
{
    size_t done = 0;
    jscope_buf_clear(&fold->merged);
    for (size_t i = run->first; i < run->last; i++) {
        const struct jscope_fold_group *group = jscope_fold_groups(fold)[i];
        for (size_t from = 0, to = 0; from < group->count; from = to) {
            uint64_t next = done < run->change_count ? run->changes[done].start : UINT64_MAX;
            while (to < group->count && group->items[to].start <= next)
                to++;
            jscope_buf_put(&fold->merged, group->items + from, (to - from) * sizeof *group->items);
            if (to < group->count)
                fold_merge_change(fold, &run->changes[done++]);
        }
    }
    while (done < run->change_count)
        fold_merge_change(fold, &run->changes[done++]);
}

/* Splits the groups of other scopes that span a new function. */
static int fold_make_way(const struct jscope_fold *fold, const struct jscope_fold_item *item)
{
    int error = 0;
    for (struct jscope_fold *other = fold->next; other != fold && error == 0; other = other->next) {
        struct jscope_fold_run run;
        if (other->kind != fold->kind || !jscope_fold_plan_split(other, item->start, &run))
            continue;
        fold_merge(other, &run);
        error = fold_replace(other, &run);
        fold_withdraw_replaced(other);
    }
    return error;
}

static int fold_apply(struct jscope_fold *fold, const struct jscope_fold_item *changes,
                      size_t count)
{
    const uint64_t most_credit = (uint64_t)2 * JSCOPE_FOLD_FAN * fold->kind->capacity;
    int error = 0;
    for (size_t i = 0; i < count && error == 0; i++) {
        if (changes[i].node)
            error = fold_make_way(fold, &changes[i]);
        fold->credit += changes[i].weight;
    }
    fold->credit = fold->credit < most_credit ? fold->credit : most_credit;
    for (size_t done = 0; done < count && error == 0;) {
        struct jscope_fold_run run = jscope_fold_plan_changes(fold, changes, done, count);
        done += run.change_count;
        fold->credit -= run.cost;
        fold_merge(fold, &run);
        error = fold_replace(fold, &run);
    }
    /* Last, so that a debugger sees moved code in its new place before it loses the old. */
    fold_withdraw_replaced(fold);
    return error ? error : fold->dead.error;
}

static void fold_release(struct jscope_fold *fold, struct jscope_fold_node *node)
{
    if (node->is_admitted && fold->kind->dismiss)
        fold->kind->dismiss(fold, node);
    *(node->newer ? &node->newer->older : &fold->newest) = node->older;
    if (node->older)
        node->older->newer = node->newer;
    fold->node_count--;
    jscope_free(fold->heap, node, node->size);
}

static void fold_settle_nodes(struct jscope_fold *fold)
{
    struct jscope_fold_node **dead = (void *)fold->dead.data;
    for (size_t i = 0; i < fold->dead.size / sizeof *dead; i++)
        fold_release(fold, dead[i]);
    struct jscope_fold_node *node = fold->newest;
    for (; node && !node->is_admitted; node = node->older) {
        node->is_admitted = true;
        if (fold->kind->admit)
            fold->kind->admit(fold, node);
    }
    if (fold->node_count < FOLD_CROWD / 2)
        fold->is_crowded = false;
}

static bool fold_is_before(const void *a, const void *b)
{
    const struct jscope_fold_item *left = a, *right = b;
    return left->start < right->start;
}

void jscope_fold_trim(struct jscope_buf *scratch)
{
    if (scratch->capacity > 1u << 20)
        jscope_buf_free(scratch);
    jscope_buf_clear(scratch);
}

int jscope_fold_commit(struct jscope_fold *fold)
{
    struct jscope_fold_item *changes = (void *)fold->changes.data;
    size_t count = fold->changes.size / sizeof *changes;
    int error = jscope_sort(fold->heap, changes, count, sizeof *changes, fold_is_before);
    if (error || count == 0)
        return error;

    jscope_mutex_lock(jscope_os_global(JSCOPE_GLOBAL_SINKS));
    error = fold_apply(fold, changes, count);
    if (error == 0)
        fold_settle_nodes(fold);
    jscope_fold_trim(&fold->changes);
    jscope_fold_trim(&fold->merged);
    jscope_fold_trim(&fold->dead);
    jscope_mutex_unlock(jscope_os_global(JSCOPE_GLOBAL_SINKS));
    return error;
}

void *jscope_fold_add(struct jscope_fold *fold, uint64_t start, uint64_t length, uint32_t weight,
                      size_t size)
{
    struct jscope_fold_node *node = jscope_alloc(fold->heap, size);
    if (!node)
        return NULL;
    *node = (struct jscope_fold_node){.older = fold->newest, .size = size};
    if (fold->newest)
        fold->newest->newer = node;
    fold->newest = node;
    fold->node_count++;
    struct jscope_fold_item item = {start, (uint32_t)length, weight, node};
    jscope_buf_put(&fold->changes, &item, sizeof item);
    return fold->changes.error ? NULL : node;
}

int jscope_fold_remove(struct jscope_fold *fold, uint64_t start, uint64_t length)
{
    struct jscope_fold_item item = {.start = start, .length = (uint32_t)length};
    jscope_buf_put(&fold->changes, &item, sizeof item);
    return fold->changes.error;
}

void jscope_fold_open(struct jscope_fold *fold, const struct jscope_fold_kind *kind,
                      const struct jscope_heap *heap)
{
    *fold = (struct jscope_fold){.kind = kind, .heap = heap, .replaced_end = &fold->replaced};
    fold->groups.heap = fold->changes.heap = fold->merged.heap = fold->dead.heap = heap;
    jscope_mutex_lock(jscope_os_global(JSCOPE_GLOBAL_SINKS));
    fold->next = fold_ring.next;
    fold_ring.next = fold;
    jscope_mutex_unlock(jscope_os_global(JSCOPE_GLOBAL_SINKS));
}

const struct jscope_fold_node *jscope_fold_node_at(const struct jscope_fold *fold, uint64_t address)
{
    const struct jscope_fold *other = fold;
    do {
        size_t index = jscope_fold_plan_find(other, address);
        if (other->kind != fold->kind || index == jscope_fold_count(other))
            continue;
        const struct jscope_fold_group *group = jscope_fold_groups(other)[index];
        for (size_t i = 0; i < group->count && group->items[i].start <= address; i++)
            if (address < jscope_fold_item_end(&group->items[i]))
                return group->items[i].node;
    } while ((other = other->next) != fold);
    return NULL;
}

uint64_t jscope_fold_lowest(const struct jscope_fold *fold)
{
    return jscope_fold_count(fold) ? jscope_fold_groups(fold)[0]->start : 0;
}

void jscope_fold_withdraw_all(struct jscope_fold *fold)
{
    jscope_mutex_lock(jscope_os_global(JSCOPE_GLOBAL_SINKS));
    for (size_t i = jscope_fold_count(fold); i-- > 0;) {
        fold->kind->withdraw(fold, jscope_fold_groups(fold)[i]);
        fold_discard(fold, jscope_fold_groups(fold)[i]);
    }
    jscope_buf_clear(&fold->groups);
    jscope_buf_clear(&fold->changes);
    for (struct jscope_fold_node *node = fold->newest; node; node = node->older) {
        if (node->is_admitted && fold->kind->dismiss)
            fold->kind->dismiss(fold, node);
        node->is_admitted = false;
    }
    jscope_mutex_unlock(jscope_os_global(JSCOPE_GLOBAL_SINKS));
}

void jscope_fold_close(struct jscope_fold *fold)
{
    if (!fold->kind)
        return;
    jscope_fold_withdraw_all(fold);
    jscope_mutex_lock(jscope_os_global(JSCOPE_GLOBAL_SINKS));
    struct jscope_fold **link = &fold_ring.next;
    while (*link != fold)
        link = &(*link)->next;
    *link = fold->next;
    jscope_mutex_unlock(jscope_os_global(JSCOPE_GLOBAL_SINKS));
    for (struct jscope_fold_node *node = fold->newest, *older; node; node = older) {
        older = node->older;
        fold_release(fold, node);
    }
    jscope_buf_free(&fold->groups);
    jscope_buf_free(&fold->changes);
    jscope_buf_free(&fold->merged);
    jscope_buf_free(&fold->dead);
}
