/* Thins a stream of compiler events, so that a storm is counted and not stored. No count is lost:
 * an event that is held back adds to a later one's. */
#ifndef JSCOPE_CORE_STORM_H
#define JSCOPE_CORE_STORM_H

#include "format/compiler_event.h"

#define JSCOPE_STORM_SLOTS 256u
#define JSCOPE_STORM_KINDS (JITSCOPE_INVALIDATED + 1u)

/* The latest run of equal events. */
struct jscope_storm_slot {
    uint64_t hash;
    uint64_t seen;                    /* in this run */
    uint64_t latest;                  /* the time of the last */
    struct jscope_stored_event *held; /* the sum of those not yet stored, or NULL */
};

struct jscope_storm_kind {
    uint32_t stored;                   /* in this second */
    struct jscope_stored_event others; /* the sum of those that found no room */
};

/* Set the first three fields, and zero the rest. */
struct jscope_storm {
    const struct jscope_heap *heap;
    void (*store)(void *context, const struct jscope_stored_event *event);
    void *context;

    uint64_t drained, second; /* when it was last drained, and when this second began */
    struct jscope_storm_kind kinds[JSCOPE_STORM_KINDS];
    struct jscope_storm_slot slots[JSCOPE_STORM_SLOTS];
};

/* Stores the event now, or holds it back. Times must not go back. */
void jscope_storm_take(struct jscope_storm *storm, const struct jscope_stored_event *event);

/* Stores all that is held back. */
void jscope_storm_drain(struct jscope_storm *storm);

/* Drops all that is held back. */
void jscope_storm_forget(struct jscope_storm *storm);

#endif
