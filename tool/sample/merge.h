/* Makes one stream, in order of time, of the records from perf's rings and from the tracer. */
#ifndef TOOL_SAMPLE_MERGE_H
#define TOOL_SAMPLE_MERGE_H

#include "sample/handover.h"
#include "sample/ptrace_thread.h"

struct merge {
    struct record_sink sink;
    struct rings *rings; /* NULL for the ptrace sampler, and so is the next */
    struct handover *handover;
    const struct record_sample *next_stop;
    uint64_t lost; /* as far as the rings have announced */
    bool delivered;
};

/* Takes records as if they came from a ring. */
struct record_sink merge_sink(struct merge *merge);

/* Delivers what has come. `tracer` may be NULL. */
void merge_deliver(struct merge *merge, struct tracer_thread *tracer);

#endif
