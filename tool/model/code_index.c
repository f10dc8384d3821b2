#include "model/code_index.h"

#include <stdlib.h>

#include "base/memory.h"
#include "model/code_sort.h"

enum {
    FAN_OUT = 8,
    NEARBY_EVENTS = 16 /* where code is piled up, one of so many is likely to cover any address */
};

/* A search for the newest or the oldest event that covers an address. */
struct search {
    const struct code_index *index;
    uint64_t address;
    size_t from, until; /* the numbers that could still improve on `found` */
    bool newest;
    size_t found;
};

/* ---- Building ---- */

static uint64_t end_of(const struct code_event *event)
{
    uint64_t end = event->start + event->length;
    return end < event->start ? event->start : end;
}

static uint64_t pivot_of(const struct code_event *event)
{
    uint64_t last = end_of(event) - 1;
    if (event->start == 0 || last <= event->start)
        return event->start;
    int shift = 63 - __builtin_clzll((event->start - 1) ^ last);
    return last >> shift << shift;
}

static uint32_t *order_by_pivot(const struct code_event *events, size_t count)
{
    size_t in_order = 1;
    while (in_order < count && end_of(&events[in_order - 1]) <= events[in_order].start)
        in_order++;
    if (in_order == count)
        return NULL;
    struct code_key *keys = xreallocarray(NULL, count, sizeof *keys);
    for (size_t i = 0; i < count; i++)
        keys[i] = (struct code_key){pivot_of(&events[i]), i};
    code_sort(keys, count);
    uint32_t *order = xreallocarray(NULL, count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = (uint32_t)keys[i].number;
    free(keys);
    return order;
}

static uint32_t number_at(const struct code_index *index, size_t place)
{
    return index->order ? index->order[place] : (uint32_t)place;
}

static void widen(struct code_box *box, struct code_box part)
{
    if (part.start >= part.end)
        return;
    box->start = part.start < box->start ? part.start : box->start;
    box->end = part.end > box->end ? part.end : box->end;
    box->first = part.first < box->first ? part.first : box->first;
    box->last = part.last > box->last ? part.last : box->last;
}

static struct code_box event_box(const struct code_index *index, size_t place)
{
    uint32_t number = number_at(index, place);
    const struct code_event *event = &index->events[number];
    return (struct code_box){event->start, end_of(event), number, number};
}

/* `below` is NULL for the level that holds the events themselves. */
static struct code_level level_over(const struct code_index *index, const struct code_level *below)
{
    size_t parts = below ? below->count : index->count;
    struct code_level level = {.count = (parts + FAN_OUT - 1) / FAN_OUT};
    level.boxes = xreallocarray(NULL, level.count, sizeof *level.boxes);
    for (size_t i = 0; i < level.count; i++) {
        struct code_box box = {.start = UINT64_MAX, .first = UINT32_MAX};
        for (size_t part = i * FAN_OUT; part < (i + 1) * FAN_OUT && part < parts; part++)
            widen(&box, below ? below->boxes[part] : event_box(index, part));
        level.boxes[i] = box;
    }
    return level;
}

void code_index_build(struct code_index *index, const struct code_event *events, size_t count)
{
    *index = (struct code_index){.events = events, .count = count};
    if (count == 0)
        return;
    index->order = order_by_pivot(events, count);
    const struct code_level *top = NULL;
    do {
        index->levels[index->height] = level_over(index, top);
        top = &index->levels[index->height++];
    } while (top->count > 1);
}

void code_index_free(struct code_index *index)
{
    free(index->order);
    for (unsigned level = 0; level < index->height; level++)
        free(index->levels[level].boxes);
    *index = (struct code_index){0};
}

/* ---- Searching ---- */

static bool covers(const struct code_event *event, uint64_t address)
{
    return event->start <= address && address < end_of(event);
}

static void search_events(struct search *search, size_t first, size_t end)
{
    for (size_t place = first; place < end; place++) {
        size_t number = number_at(search->index, place);
        if (number < search->from || number >= search->until ||
            !covers(&search->index->events[number], search->address))
            continue;
        search->found = number;
        if (search->newest)
            search->from = number + 1;
        else
            search->until = number;
    }
}

/* Searches the parts of box `parent` of the level `depth`, the most promising first. */
static void search_box(struct search *search, unsigned depth, size_t parent)
{
    const struct code_index *index = search->index;
    size_t parts = depth ? index->levels[depth - 1].count : index->count;
    size_t first = parent * FAN_OUT, end = first + FAN_OUT < parts ? first + FAN_OUT : parts;
    if (depth == 0) {
        search_events(search, first, end);
        return;
    }
    const struct code_box *boxes = index->levels[depth - 1].boxes + first;
    unsigned holders = 0; /* a mask, since branches on each box would be mispredicted */
    for (size_t i = 0; i < end - first; i++)
        holders |=
            (unsigned)((boxes[i].start <= search->address) & (search->address < boxes[i].end)) << i;
    while (holders) {
        int i = search->newest ? 31 - __builtin_clz(holders) : __builtin_ctz(holders);
        holders ^= 1U << i;
        if (boxes[i].last >= search->from && boxes[i].first < search->until)
            search_box(search, depth - 1, first + (size_t)i);
    }
}

static size_t run(struct search search)
{
    const struct code_index *index = search.index;
    for (size_t step = 0; index->order && step < NEARBY_EVENTS && search.from < search.until;
         step++) {
        size_t number = search.newest ? --search.until : search.from++;
        if (covers(&index->events[number], search.address))
            return number;
    }
    if (search.from < search.until)
        search_box(&search, index->height - 1, 0);
    return search.found;
}

/* Samples come in order of time, so the answer is looked for near the last one first. */
static size_t count_until(const struct code_index *index, uint64_t time)
{
    size_t low = 0, high = index->count, last = index->last_count;
    if (last > 0 && index->events[last - 1].time <= time) {
        low = last;
        for (size_t step = 1; step < high - low; low += step, step *= 2)
            if (index->events[low + step - 1].time > time) {
                high = low + step;
                break;
            }
    }
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (index->events[middle].time <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct code_neighbours code_index_find(struct code_index *index, uint64_t address, uint64_t time)
{
    size_t earlier = index->last_count = count_until(index, time);
    size_t before = run((struct search){index, address, 0, earlier, true, CODE_NO_EVENT});
    return (struct code_neighbours){before, code_index_next(index, address, earlier)};
}

size_t code_index_next(const struct code_index *index, uint64_t address, size_t first)
{
    return run((struct search){index, address, first, index->count, false, CODE_NO_EVENT});
}
