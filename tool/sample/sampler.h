/* Samples one process, with its threads and the children that it goes on to start, through
 * perf_event_open or through ptrace. Either way the sink gets the perf records of records.h:
 * samples, executable mappings, names, forks, exits and losses. Records of one poll may be out of
 * order. What a running process has already comes first, with time 0.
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
};

struct sampler;

/* Says why and gives NULL on failure. The sink is called only from sampler_poll and
 * sampler_close. Raises the limit on open files; the ptrace sampler also blocks SIGCHLD. */
struct sampler *sampler_open(const struct sampler_options *options, struct record_sink sink);

/* Waits for the timeout, a signal or a filling buffer, and delivers what has come. False once the
 * process has ended. Polls should be at most 200 ms apart, or samples may be lost. */
bool sampler_poll(struct sampler *sampler, int timeout_ms);

/* Describes the records. */
const struct perf_event_attr *sampler_attr(const struct sampler *sampler);

/* Delivers the last records, and leaves the process running. */
void sampler_close(struct sampler *sampler);

#endif
