/* Makes one stream, in order of time, of the records from perf's rings and from the tracer.
 *
 * A thread that the tracer samples is sampled by perf too, since an inherited event cannot be taken
 * from one thread alone. Of perf's samples only those in the kernel are passed on for it, and not
 * those that our own stops cause. */
#ifndef TOOL_SAMPLE_MERGE_H
#define TOOL_SAMPLE_MERGE_H

#include "base/number_map.h"
#include "sample/perf_rings.h"
#include "sample/ptrace_thread.h"

/* Zero is a good start, once `sink` is set. */
struct merge {
    struct record_sink sink;
    bool has_registers;                   /* samples have them */
    struct number_map traced;             /* by thread: whether the tracer samples it */
    struct number_map stop_ip, stop_time; /* by thread: its latest stop */
    const struct record_sample *next_stop;
    uint64_t lost; /* as far as the rings have announced */
    bool delivered;
};

/* Delivers what has come. Either source may be NULL. */
void merge_deliver(struct merge *merge, struct rings *rings, struct tracer_thread *tracer);

void merge_free(struct merge *merge);

#endif
