/* Samples a target's processes, with the threads and children that they go on to start, through
 * perf_event_open or through ptrace. Either way the sink gets the perf records of records.h:
 * samples, executable mappings, names, forks, exits and losses. What a running process has already
 * comes first, with time 0. The rest come in order of time, except that ptrace dates a mapping
 * back; it still comes before the samples that need it.
 *
 *     struct sampler *sampler = sampler_open(&target, &(struct sampler_options){0}, sink);
 *     while (sampler_poll(sampler, 100))
 *         redraw();
 *     sampler_close(sampler);
 */
#ifndef TOOL_SAMPLE_SAMPLER_H
#define TOOL_SAMPLE_SAMPLER_H

#include "linux/target.h"
#include "perfdata/records.h"
#include "sample/options.h"

struct frame_capture;
struct sampler;

/* Says why and gives NULL on failure. The target must outlive the sampler, which may add to it.
 * The sink is called only from sampler_poll and sampler_close. Raises the limit on open files, and
 * blocks SIGCHLD once a process is traced. */
struct sampler *sampler_open(struct target *target, const struct sampler_options *options,
                             struct record_sink sink);

/* Waits for the timeout, a signal or a filling buffer, and delivers what has come. False once the
 * target has ended. Polls must be 200 ms apart at most, and 10 ms with large copies of the stack.
 */
bool sampler_poll(struct sampler *sampler, int timeout_ms);

/* From now on the process's threads, and its forks until they exec, are stopped at each sample.
 * What `capture` reads then reaches the sink as a RECORD_CAPTURE, directly before that sample.
 * Samples that were taken earlier come without one, and so do all if the process cannot be traced.
 * May be called from the sink. The sampler frees `capture`, on any thread. */
void sampler_capture_frames(struct sampler *sampler, pid_t pid, struct frame_capture *capture);

/* A traced process waits for us at each of its signals and forks, so call the first before we are
 * suspended, and the second afterwards. */
void sampler_detach(struct sampler *sampler);
void sampler_attach_again(struct sampler *sampler);

/* Describes the records. */
const struct perf_event_attr *sampler_attr(const struct sampler *sampler);

/* Delivers the last records, and leaves the process running. */
void sampler_close(struct sampler *sampler);

#endif
