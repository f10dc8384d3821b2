/* Finds the events that cover an address, in a segment tree. The events' bounds cut the address
 * space into slices, which are the leaves. An event is listed, in order of time, at the few nodes
 * that together span its range; so the size is n log n at worst, however addresses are reused. */
#ifndef TOOL_MODEL_CODE_INDEX_H
#define TOOL_MODEL_CODE_INDEX_H

#include "model/code.h"

#define CODE_NO_EVENT SIZE_MAX

struct code_index {
    const struct code_event *events;
    uint64_t *bounds; /* slice i is from bounds[i] up to bounds[i + 1] */
    size_t slice_count;
    unsigned height;     /* no list is this many levels above a leaf, or more */
    size_t *list_starts; /* node n lists entries[list_starts[n]] up to the next node's start */
    uint32_t *entries;
};

/* Numbers of events, or CODE_NO_EVENT. */
struct code_neighbours {
    size_t before, after;
};

/* `events` is in order of time, and must outlive the index. */
void code_index_build(struct code_index *index, const struct code_event *events, size_t count);
void code_index_free(struct code_index *index);

/* Of the events that cover the address: the last that is not later than `time`, and the next. */
struct code_neighbours code_index_find(const struct code_index *index, uint64_t address,
                                       uint64_t time);

/* The first event from number `first` on that covers the address, or CODE_NO_EVENT. */
size_t code_index_next(const struct code_index *index, uint64_t address, size_t first);

#endif
