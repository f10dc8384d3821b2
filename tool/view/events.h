/* Groups a profile's compiler events, and finds the functions that its JIT serves badly. */
#ifndef TOOL_VIEW_EVENTS_H
#define TOOL_VIEW_EVENTS_H

#include "model/profile.h"

/* Events of one function, kind, line and reason. */
struct event_group {
    const struct compiler_event *first;
    const char *reason; /* theirs, or else the tier of a compilation */
    uint64_t count, duration;
    uint32_t owner; /* an index in the summary's functions */
};

enum function_fault {
    FAULT_NONE,
    FAULT_THROWN_AWAY, /* again and again */
    FAULT_INTERPRETED  /* it is hot, and was never compiled */
};

struct event_function {
    const char *name, *file; /* where it is defined; the file may be "" */
    uint32_t line;
    uint64_t samples; /* in it, in what is inlined into it, and in the runtime's work for it */
    uint64_t counts[COMPILER_EVENT_KINDS];
    enum function_fault fault;
    const struct event_group *cause; /* the most frequent group that explains its fault, or NULL */
    size_t first_group, group_count;
};

struct event_summary {
    VEC(struct event_function) functions; /* with events or a fault; by samples, most first */
    VEC(struct event_group) groups;       /* by function; compilations last, else by count */
    uint64_t samples;
    uint64_t count, early; /* of all events, and of those from before the recording */
};

/* The profile must still have all its frames. The result points into it. */
struct event_summary event_summary_make(const struct profile *profile);
void event_summary_free(struct event_summary *summary);

#endif
