/* Runs the tracer on a thread of its own, so that a stopped process never waits for whatever is
 * done with the records, and hands them over through a queue. */
#ifndef TOOL_SAMPLE_PTRACE_THREAD_H
#define TOOL_SAMPLE_PTRACE_THREAD_H

#include "sample/ptrace_tracer.h"

struct tracer_thread;

/* Records, one after another. */
typedef VEC(uint64_t) record_queue;

/* The arguments are tracer_new's. While the thread runs, it alone may change `target`. */
struct tracer_thread *tracer_thread_new(const struct sampler_options *options,
                                        struct target *target, bool beside_perf);

/* Attaches. Blocks SIGCHLD in the caller. */
struct refusal tracer_thread_start(struct tracer_thread *thread);

/* Detaches, if it was started. It may be started again. */
void tracer_thread_stop(struct tracer_thread *thread);

/* As sampler_capture_frames. */
void tracer_thread_capture(struct tracer_thread *thread, pid_t pid, struct frame_capture *capture);

/* Takes the waiting records, which last until the next call. */
const record_queue *tracer_thread_take(struct tracer_thread *thread);

void tracer_thread_free(struct tracer_thread *thread);

#endif
