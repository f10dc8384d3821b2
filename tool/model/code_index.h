/* Finds the events that cover an address, in linear space however addresses are reused.
 *
 * An event's pivot is the most aligned address in its range. Events are sorted by pivot and then by
 * time, and a tree gives each run of them its extent in addresses and in time. Only 65 pivots can
 * have events that cover any one address, so a search passes over nearly all of the tree. */
#ifndef TOOL_MODEL_CODE_INDEX_H
#define TOOL_MODEL_CODE_INDEX_H

#include "model/code.h"

#define CODE_NO_EVENT SIZE_MAX
#define CODE_INDEX_LEVELS 12

/* Bounds the addresses and the event numbers of a run of events. */
struct code_box {
    uint64_t start, end;
    uint32_t first, last;
};

struct code_level {
    struct code_box *boxes;
    size_t count;
};

struct code_index {
    const struct code_event *events;
    size_t count;
    uint32_t *order; /* the events' numbers, by pivot; NULL if that is their own order */
    struct code_level levels[CODE_INDEX_LEVELS]; /* from the bottom up */
    unsigned height;
    size_t last_count; /* of the events up to the time that was last asked for */
};

/* Numbers of events, or CODE_NO_EVENT. */
struct code_neighbours {
    size_t before, after;
};

/* `events` is in order of time, and must outlive the index. */
void code_index_build(struct code_index *index, const struct code_event *events, size_t count);
void code_index_free(struct code_index *index);

/* Of the events that cover the address: the last that is not later than `time`, and the next. */
struct code_neighbours code_index_find(struct code_index *index, uint64_t address, uint64_t time);

/* The first event from number `first` on that covers the address, or CODE_NO_EVENT. */
size_t code_index_next(const struct code_index *index, uint64_t address, size_t first);

#endif
