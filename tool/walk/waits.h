/* Finds where threads are blocked, for `record --wall`, without waking them.
 *
 * Every few milliseconds we look at each thread. If it is blocked in a system call, /proc gives its
 * sp and pc, its stack stands still, and the time until the next look goes to that stack. A stack
 * is walked once for each wait, and the longer a wait lasts the more rarely we look.
 *
 * Threads that only idle must not drown the rest, so two kinds of wait are left out: a minor
 * thread's last one, if only the process's end ends it; and one with no frame of the program, if it
 * is for a child process or in a helper thread of a runtime. */
#ifndef TOOL_WALK_WAITS_H
#define TOOL_WALK_WAITS_H

#include "perfdata/records.h"

enum {
    WAITS_POLL_MS = 7 /* in step with no usual timer */
};

struct walked_wait {
    const struct record_sample *sample; /* lasts until the next walk */
    bool whole;
    bool has_runtime, has_program_frames;
};

struct waits_owner {
    struct record_sink changes; /* takes the mappings that we find and the sampler has not */
    /* Takes a sample with registers and a copy of the stack. */
    struct walked_wait (*walk)(void *context, const struct record_sample *sample);
    void (*send)(void *context, struct record_sample *sample);
    void *context;
};

struct waits;

/* A sample is sent for each `period` of blocked time, as for CPU time. */
struct waits *waits_new(const struct waits_owner *owner, uint64_t period);

/* Learns of threads from the sampler's records. */
void waits_note(struct waits *waits, const struct perf_event_header *record);

void waits_tick(struct waits *waits);

/* Sends the waits that are under way, and frees. */
void waits_finish(struct waits *waits);

#endif
