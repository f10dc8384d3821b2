#include "sink/grouping_plan.h"

#define GROUPING_PLAN_PAGE 4096u
#define GROUPING_PLAN_NONE UINT64_MAX

size_t jscope_grouping_plan_find(const struct jscope_grouping *grouping, uint64_t address)
{
    size_t low = 0, high = jscope_grouping_count(grouping);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (jscope_grouping_groups(grouping)[middle]->end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool grouping_plan_touches(const struct jscope_grouping *grouping, size_t index,
                                  uint64_t end)
{
    return index < jscope_grouping_count(grouping) &&
           jscope_grouping_groups(grouping)[index]->start < end;
}

/* Whether one group may span the gap between two functions. */
static bool grouping_plan_may_span(const struct jscope_grouping *grouping, uint64_t from,
                                   uint64_t to)
{
    bool holds_page = to / GROUPING_PLAN_PAGE > (from - 1) / GROUPING_PLAN_PAGE + 1;
    if (holds_page && grouping->kind->avoids_holes && !grouping->is_crowded)
        return false;
    for (const struct jscope_grouping *other = grouping->next; other != grouping;
         other = other->next)
        if (other->kind == grouping->kind &&
            grouping_plan_touches(other, jscope_grouping_plan_find(other, from), to))
            return false;
    return true;
}

static uint64_t grouping_plan_weigh(const struct jscope_grouping *grouping,
                                    const struct jscope_grouping_run *run)
{
    uint64_t weight = 0;
    for (size_t i = run->first; i < run->last; i++)
        weight += jscope_grouping_groups(grouping)[i]->weight;
    for (size_t i = 0; i < run->change_count; i++)
        weight += run->changes[i].weight;
    return weight;
}

/* The weight of each of the equal groups that a run becomes. A batch at fresh addresses stays
 * whole, so that a debugger stops only once. */
static uint64_t grouping_plan_share(const struct jscope_grouping *grouping,
                                    const struct jscope_grouping_run *run)
{
    uint64_t weight = grouping_plan_weigh(grouping, run);
    if (run->first == run->last || weight <= grouping->kind->capacity)
        return GROUPING_PLAN_NONE;
    return weight / (weight / grouping->kind->capacity + 1) + 1;
}

/* Takes as many of the sorted changes as have no untouched group between them. */
static void grouping_plan_gather(const struct jscope_grouping *grouping,
                                 struct jscope_grouping_run *run, size_t count)
{
    run->first = run->last = jscope_grouping_plan_find(grouping, run->changes->start);
    while (run->change_count < count) {
        const struct jscope_group_item *change = &run->changes[run->change_count];
        if (!grouping_plan_touches(grouping, run->last, jscope_group_item_end(change)))
            run->change_count++;
        else if (jscope_grouping_groups(grouping)[run->last]->end > change->start)
            run->last++;
        else
            break;
    }
}

/* Widens a run by its lightest neighbours below `limit`, if enough of them fit in with it. Gives
 * its new weight, or 0 if it stays as it is. */
static uint64_t grouping_plan_widen(const struct jscope_grouping *grouping,
                                    struct jscope_grouping_run *run, uint64_t capacity,
                                    uint64_t limit)
{
    struct jscope_group **groups = jscope_grouping_groups(grouping);
    uint64_t weight = grouping_plan_weigh(grouping, run), start = run->changes->start;
    uint64_t end = jscope_group_item_end(&run->changes[run->change_count - 1]);
    if (run->first < run->last) {
        start = groups[run->first]->start;
        end = groups[run->last - 1]->end;
    }
    size_t first = run->first, last = run->last, count = jscope_grouping_count(grouping);
    for (;;) {
        const struct jscope_group *below = first > 0 ? groups[first - 1] : NULL;
        const struct jscope_group *above = last < count ? groups[last] : NULL;
        if (below && !grouping_plan_may_span(grouping, below->end, start))
            below = NULL;
        if (above && (above->end > limit || !grouping_plan_may_span(grouping, end, above->start)))
            above = NULL;
        const struct jscope_group *lightest =
            !above || (below && below->weight < above->weight) ? below : above;
        if (!lightest || weight + lightest->weight > capacity)
            break;
        weight += lightest->weight;
        if (lightest == below)
            start = groups[--first]->start;
        else
            end = groups[last++]->end;
    }
    if (run->first - first + last - run->last < JSCOPE_GROUPING_MIN_MERGED)
        return 0;
    run->first = first;
    run->last = last;
    return weight;
}

struct jscope_grouping_run jscope_grouping_plan_changes(const struct jscope_grouping *grouping,
                                                        const struct jscope_group_item *changes,
                                                        size_t done, size_t count)
{
    struct jscope_grouping_run run = {
        .changes = changes + done, .share = GROUPING_PLAN_NONE, .barrier = GROUPING_PLAN_NONE};
    grouping_plan_gather(grouping, &run, count - done);
    done += run.change_count;
    uint64_t limit = done < count ? changes[done].start : GROUPING_PLAN_NONE;

    /* Full groups are merged once more. The first change inside undoes that, so it is done only
     * where code is growing, and only as far as earlier additions have paid for it. */
    bool is_growth = count == 1 && run.first == run.last;
    if (is_growth &&
        grouping->credit >= (uint64_t)JSCOPE_GROUPING_MIN_MERGED * grouping->kind->capacity)
        run.cost = grouping_plan_widen(grouping, &run, grouping->credit, limit);
    if (run.cost == 0) {
        grouping_plan_widen(grouping, &run, grouping->kind->capacity, limit);
        run.share = grouping_plan_share(grouping, &run);
    }
    return run;
}

bool jscope_grouping_plan_split(const struct jscope_grouping *grouping, uint64_t address,
                                struct jscope_grouping_run *run)
{
    size_t index = jscope_grouping_plan_find(grouping, address);
    if (!grouping_plan_touches(grouping, index, address))
        return false;
    *run = (struct jscope_grouping_run){.first = index, .last = index + 1, .barrier = address};
    run->share = grouping_plan_share(grouping, run);
    return true;
}

size_t jscope_grouping_plan_next(const struct jscope_grouping *grouping,
                                 const struct jscope_grouping_run *run,
                                 const struct jscope_group_item *items, size_t count,
                                 uint64_t *weight)
{
    size_t taken = 1;
    for (*weight = items->weight; taken < count && *weight < run->share; taken++) {
        const struct jscope_group_item *last = &items[taken - 1], *next = &items[taken];
        bool is_barred = last->start < run->barrier && run->barrier <= next->start;
        if (is_barred ||
            !grouping_plan_may_span(grouping, jscope_group_item_end(last), next->start))
            break;
        *weight += next->weight;
    }
    return taken;
}
