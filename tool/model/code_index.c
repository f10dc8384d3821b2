#include "model/code_index.h"

#include <stdlib.h>

#include "base/memory.h"
#include "model/code_sort.h"

/* Sets the bounds, and gives each event's first slice and the one after its last, in pairs. */
static uint32_t *cut_slices(struct code_index *index, size_t count)
{
    struct code_key *keys = xreallocarray(NULL, 2 * count, sizeof *keys);
    for (size_t i = 0; i < count; i++) {
        const struct code_event *event = &index->events[i];
        uint64_t end = event->start + event->length;
        keys[2 * i] = (struct code_key){event->start, 2 * i};
        keys[2 * i + 1] = (struct code_key){end < event->start ? event->start : end, 2 * i + 1};
    }
    code_sort(keys, 2 * count);

    /* The bounds take the keys' memory; each is written behind the key that is being read. */
    uint64_t *bounds = (uint64_t *)(void *)keys;
    uint32_t *spans = xreallocarray(NULL, 2 * count, sizeof *spans);
    size_t bound_count = 0;
    for (size_t i = 0; i < 2 * count; i++) {
        struct code_key key = keys[i];
        if (bound_count == 0 || bounds[bound_count - 1] != key.key)
            bounds[bound_count++] = key.key;
        spans[key.number] = (uint32_t)(bound_count - 1);
    }
    index->bounds = xreallocarray(bounds, bound_count, sizeof *bounds);
    index->slice_count = bound_count - 1;
    return spans;
}

/* Counts the event at the node, or once there is room for the lists, prepends it. */
static void enter(struct code_index *index, size_t node, size_t event)
{
    if (index->entries)
        index->entries[--index->list_starts[node]] = (uint32_t)event;
    else
        index->list_starts[node]++;
}

static void enter_all(struct code_index *index, const uint32_t *spans, size_t count)
{
    for (size_t event = count; event-- > 0;) {
        size_t left = index->slice_count + spans[2 * event];
        size_t right = index->slice_count + spans[2 * event + 1];
        for (unsigned height = 1; left < right; left /= 2, right /= 2, height++) {
            if (left % 2)
                enter(index, left++, event);
            if (right % 2)
                enter(index, --right, event);
            if (height > index->height)
                index->height = height;
        }
    }
}

void code_index_build(struct code_index *index, const struct code_event *events, size_t count)
{
    *index = (struct code_index){.events = events};
    if (count == 0)
        return;
    uint32_t *spans = cut_slices(index, count);
    size_t node_count = 2 * index->slice_count;
    index->list_starts = xcalloc(node_count + 1, sizeof *index->list_starts);
    enter_all(index, spans, count);
    for (size_t node = 1; node <= node_count; node++)
        index->list_starts[node] += index->list_starts[node - 1];
    index->entries = xreallocarray(NULL, index->list_starts[node_count], sizeof *index->entries);
    enter_all(index, spans, count);
    free(spans);
}

void code_index_free(struct code_index *index)
{
    free(index->bounds);
    free(index->list_starts);
    free(index->entries);
    *index = (struct code_index){0};
}

/* The leaf that holds the address, or 0. */
static size_t leaf_of(const struct code_index *index, uint64_t address)
{
    size_t count = index->slice_count, first = 0;
    if (count == 0 || address < index->bounds[0] || address >= index->bounds[count])
        return 0;
    while (count > 1) {
        size_t half = count / 2;
        first += index->bounds[first + half] <= address ? half : 0;
        count -= half;
    }
    return index->slice_count + first;
}

/* An event is "before" if its number is below `number` and its time is not above `time`. */
static struct code_neighbours search(const struct code_index *index, uint64_t address,
                                     uint64_t time, size_t number)
{
    struct code_neighbours found = {CODE_NO_EVENT, CODE_NO_EVENT};
    size_t node = leaf_of(index, address);
    for (unsigned level = 0; node > 0 && level < index->height; node /= 2, level++) {
        size_t first = index->list_starts[node], end = index->list_starts[node + 1];
        size_t low = first, high = end;
        while (low < high) {
            size_t middle = low + (high - low) / 2;
            uint32_t event = index->entries[middle];
            if (event < number && index->events[event].time <= time)
                low = middle + 1;
            else
                high = middle;
        }
        if (low > first &&
            (found.before == CODE_NO_EVENT || index->entries[low - 1] > found.before))
            found.before = index->entries[low - 1];
        if (low < end && index->entries[low] < found.after)
            found.after = index->entries[low];
    }
    return found;
}

struct code_neighbours code_index_find(const struct code_index *index, uint64_t address,
                                       uint64_t time)
{
    return search(index, address, time, CODE_NO_EVENT);
}

size_t code_index_next(const struct code_index *index, uint64_t address, size_t first)
{
    return search(index, address, CODE_END_OF_TIME, first).after;
}
