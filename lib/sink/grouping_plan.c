#include "sink/grouping_plan.h"

#define FOLD_PLAN_PAGE 4096u
#define FOLD_PLAN_NONE UINT64_MAX

size_t jscope_fold_plan_find(const struct jscope_fold *fold, uint64_t address)
{
    size_t low = 0, high = jscope_fold_count(fold);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (jscope_fold_groups(fold)[middle]->end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool fold_plan_touches(const struct jscope_fold *fold, size_t index, uint64_t end)
{
    return index < jscope_fold_count(fold) && jscope_fold_groups(fold)[index]->start < end;
}

/* Whether one group may span the gap between two functions. */
static bool fold_plan_may_span(const struct jscope_fold *fold, uint64_t from, uint64_t to)
{
    bool holds_page = to / FOLD_PLAN_PAGE > (from - 1) / FOLD_PLAN_PAGE + 1;
    if (holds_page && fold->kind->avoids_holes && !fold->is_crowded)
        return false;
    for (const struct jscope_fold *other = fold->next; other != fold; other = other->next)
        if (other->kind == fold->kind &&
            fold_plan_touches(other, jscope_fold_plan_find(other, from), to))
            return false;
    return true;
}

static uint64_t fold_plan_weigh(const struct jscope_fold *fold, const struct jscope_fold_run *run)
{
    uint64_t weight = 0;
    for (size_t i = run->first; i < run->last; i++)
        weight += jscope_fold_groups(fold)[i]->weight;
    for (size_t i = 0; i < run->change_count; i++)
        weight += run->changes[i].weight;
    return weight;
}

/* The weight of each of the equal groups that a run becomes. A batch at fresh addresses stays
 * whole, so that a debugger stops only once. */
static uint64_t fold_plan_share(const struct jscope_fold *fold, const struct jscope_fold_run *run)
{
    uint64_t weight = fold_plan_weigh(fold, run);
    if (run->first == run->last || weight <= fold->kind->capacity)
        return FOLD_PLAN_NONE;
    return weight / (weight / fold->kind->capacity + 1) + 1;
}

/* Takes as many of the sorted changes as have no untouched group between them. */
static void fold_plan_gather(const struct jscope_fold *fold, struct jscope_fold_run *run,
                             size_t count)
{
    run->first = run->last = jscope_fold_plan_find(fold, run->changes->start);
    while (run->change_count < count) {
        const struct jscope_fold_item *change = &run->changes[run->change_count];
        if (!fold_plan_touches(fold, run->last, jscope_fold_item_end(change)))
            run->change_count++;
        else if (jscope_fold_groups(fold)[run->last]->end > change->start)
            run->last++;
        else
            break;
    }
}

/* Widens a run by its lightest neighbours below `limit`, if enough of them fit in with it. Gives
 * its new weight, or 0 if it stays as it is. */
static uint64_t fold_plan_widen(const struct jscope_fold *fold, struct jscope_fold_run *run,
                                uint64_t capacity, uint64_t limit)
{
    struct jscope_fold_group **groups = jscope_fold_groups(fold);
    uint64_t weight = fold_plan_weigh(fold, run), start = run->changes->start;
    uint64_t end = jscope_fold_item_end(&run->changes[run->change_count - 1]);
    if (run->first < run->last) {
        start = groups[run->first]->start;
        end = groups[run->last - 1]->end;
    }
    size_t first = run->first, last = run->last, count = jscope_fold_count(fold);
    for (;;) {
        const struct jscope_fold_group *below = first > 0 ? groups[first - 1] : NULL;
        const struct jscope_fold_group *above = last < count ? groups[last] : NULL;
        if (below && !fold_plan_may_span(fold, below->end, start))
            below = NULL;
        if (above && (above->end > limit || !fold_plan_may_span(fold, end, above->start)))
            above = NULL;
        const struct jscope_fold_group *lightest =
            !above || (below && below->weight < above->weight) ? below : above;
        if (!lightest || weight + lightest->weight > capacity)
            break;
        weight += lightest->weight;
        if (lightest == below)
            start = groups[--first]->start;
        else
            end = groups[last++]->end;
    }
    if (run->first - first + last - run->last < JSCOPE_FOLD_FAN)
        return 0;
    run->first = first;
    run->last = last;
    return weight;
}

struct jscope_fold_run jscope_fold_plan_changes(const struct jscope_fold *fold,
                                                const struct jscope_fold_item *changes, size_t done,
                                                size_t count)
{
    struct jscope_fold_run run = {
        .changes = changes + done, .share = FOLD_PLAN_NONE, .barrier = FOLD_PLAN_NONE};
    fold_plan_gather(fold, &run, count - done);
    done += run.change_count;
    uint64_t limit = done < count ? changes[done].start : FOLD_PLAN_NONE;

    /* Full groups are folded once more. The first change inside undoes that, so it is done only
     * where code is growing, and only as far as earlier additions have paid for it. */
    bool is_growth = count == 1 && run.first == run.last;
    if (is_growth && fold->credit >= (uint64_t)JSCOPE_FOLD_FAN * fold->kind->capacity)
        run.cost = fold_plan_widen(fold, &run, fold->credit, limit);
    if (run.cost == 0) {
        fold_plan_widen(fold, &run, fold->kind->capacity, limit);
        run.share = fold_plan_share(fold, &run);
    }
    return run;
}

bool jscope_fold_plan_split(const struct jscope_fold *fold, uint64_t address,
                            struct jscope_fold_run *run)
{
    size_t index = jscope_fold_plan_find(fold, address);
    if (!fold_plan_touches(fold, index, address))
        return false;
    *run = (struct jscope_fold_run){.first = index, .last = index + 1, .barrier = address};
    run->share = fold_plan_share(fold, run);
    return true;
}

size_t jscope_fold_plan_group(const struct jscope_fold *fold, const struct jscope_fold_run *run,
                              const struct jscope_fold_item *items, size_t count, uint64_t *weight)
{
    size_t taken = 1;
    for (*weight = items->weight; taken < count && *weight < run->share; taken++) {
        const struct jscope_fold_item *last = &items[taken - 1], *next = &items[taken];
        bool is_barred = last->start < run->barrier && run->barrier <= next->start;
        if (is_barred || !fold_plan_may_span(fold, jscope_fold_item_end(last), next->start))
            break;
        *weight += next->weight;
    }
    return taken;
}
