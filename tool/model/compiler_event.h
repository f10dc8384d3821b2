/* Deoptimisations, compilations and the like, as a profile holds them. */
#ifndef TOOL_MODEL_COMPILER_EVENT_H
#define TOOL_MODEL_COMPILER_EVENT_H

#include <stdbool.h>
#include <stdint.h>

#include "jitscope.h"

enum {
    COMPILER_EVENT_KINDS = JITSCOPE_INVALIDATED + 1
};

/* Texts are untrusted, and "" if unknown. Numbers are 0 if unknown. */
struct compiler_event {
    uint64_t time;     /* on the samples' clock; it may be before the first sample */
    uint64_t count;    /* above 1 in a storm, and `time` is then that of the last */
    uint64_t duration; /* nanoseconds, of all of them together; each ends at its time */
    uint64_t address;
    enum jitscope_compiler_event_kind kind;
    uint32_t process;  /* an index in the profile */
    uint32_t tid;      /* as the process knows it */
    uint32_t function; /* an index in the profile; PROFILE_NONE if no sample met it */
    const char *name, *tier, *reason;
    const char *file; /* where it happened, which may be in an inlined callee */
    uint32_t line, column;
    const char *function_file; /* where the function is defined */
    uint32_t function_line, function_column;
};

/* "compiled", "failed", "deopt", "bailout" or "invalidated". */
static inline const char *compiler_event_kind_name(enum jitscope_compiler_event_kind kind)
{
    static const char *const names[COMPILER_EVENT_KINDS] = {"compiled", "failed", "deopt",
                                                            "bailout", "invalidated"};
    return names[kind];
}

/* Whether it is from well before a profile's first sample, as with a host that was attached to. */
static inline bool compiler_event_is_early(const struct compiler_event *event, uint64_t start_time)
{
    return event->time < start_time && start_time - event->time > UINT64_C(100000000);
}

#endif
