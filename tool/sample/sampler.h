/* Samples one process, with its threads and the children that it goes on to start, through
 * perf_event_open or through ptrace. Either way the sink gets the perf records of records.h:
 * samples, executable mappings, names, forks, exits and losses. They come in order of time, except
 * that ptrace dates a mapping back; it still comes before the samples that need it. A sample's
 * stack has the kernel's layout: its size, the bytes, and if there are any the number that are
 * valid. What a running process has already comes first, with time 0.
 *
 *     struct sampler *sampler = sampler_open(&(struct sampler_options){.pid = pid}, sink);
 *     while (sampler_poll(sampler, 100))
 *         redraw();
 *     sampler_close(sampler);
 */
#ifndef TOOL_SAMPLE_SAMPLER_H
#define TOOL_SAMPLE_SAMPLER_H

#include <sys/types.h>

#include "perfdata/records.h"
#include "sample/event.h"

enum sampler_kind {
    SAMPLER_ANY, /* perf, or ptrace with a notice where perf is forbidden */
    SAMPLER_PERF,
    SAMPLER_PTRACE
};

enum {
    SAMPLER_DEFAULT_FREQUENCY = 999,
    SAMPLER_MAX_STACK_BYTES = 61440 /* a record's size has 16 bits */
};

/* Zero is the default for all but `pid`. */
struct sampler_options {
    pid_t pid;
    bool from_exec; /* the process is our child and waits to exec; we still reap it ourselves */
    enum sampler_kind kind;
    const struct sampled_event *event;
    uint32_t frequency;
    uint32_t stack_bytes; /* to copy for DWARF stacks, a multiple of 8; 0 walks frame pointers */
    bool walked; /* for the walker, which wants the frame pointers' chain too, and no data mappings
                  */
};

struct frame_capture;
struct sampler;

/* Says why and gives NULL on failure. The sink is called only from sampler_poll and
 * sampler_close. Raises the limit on open files; the ptrace sampler also blocks SIGCHLD. */
struct sampler *sampler_open(const struct sampler_options *options, struct record_sink sink);

/* Waits for the timeout, a signal or a filling buffer, and delivers what has come. False once the
 * process has ended. Polls should be at most 200 ms apart, or samples may be lost. */
bool sampler_poll(struct sampler *sampler, int timeout_ms);

/* From now on the process's threads, and its forks until they exec, are stopped at each sample.
 * What `capture` reads then reaches the sink as a RECORD_CAPTURE, directly before that sample.
 * Samples that were taken earlier come without one, and so do all if the process cannot be traced.
 * May be called from the sink. The sampler frees `capture`, on any thread. */
void sampler_capture_frames(struct sampler *sampler, pid_t pid, struct frame_capture *capture);

/* Describes the records. */
const struct perf_event_attr *sampler_attr(const struct sampler *sampler);

/* Delivers the last records, and leaves the process running. */
void sampler_close(struct sampler *sampler);

#endif
