/* Traces processes, takes a sample at each stop that it has arranged, and passes every other stop
 * on as if nobody were tracing. It has two uses. As the ptrace sampler, it traces the whole target
 * and reports all that perf would. Beside the perf sampler, it traces only the processes whose
 * frames are captured, and reports only their samples.
 *
 * From tracer_attach to tracer_leave, all calls must come from one thread, which must then exit:
 * that detaches from sleeping threads without waking them, as nothing else can. Another thread may
 * then attach again. */
#ifndef TOOL_SAMPLE_PTRACE_TRACER_H
#define TOOL_SAMPLE_PTRACE_TRACER_H

#include "linux/target.h"
#include "perfdata/records.h"
#include "sample/refusal.h"

/* Beside the perf sampler: says whether a thread's user code is now sampled here. */
#define RECORD_HANDOVER (RECORD_CAPTURE + 1)

struct record_handover {
    struct perf_event_header header;
    uint64_t to_tracer;
    struct record_id id;
};

struct frame_capture;
struct tracer;

/* A RECORD_CAPTURE lasts until the sink has taken the sample that follows it. */
struct tracer *tracer_new(const struct sampler_options *options, struct target *target,
                          bool beside_perf, struct record_sink sink);

/* Only the first attach can be refused. */
struct refusal tracer_attach(struct tracer *tracer);

/* As sampler_capture_frames. */
void tracer_capture(struct tracer *tracer, pid_t pid, struct frame_capture *capture);

/* Handles a stop or a tick, or waits some milliseconds for one. SIGCHLD ends the wait. False once
 * the command that we launched has ended. */
bool tracer_step(struct tracer *tracer);

void tracer_leave(struct tracer *tracer);

/* Warns if much of the CPU time has no sample. */
void tracer_free(struct tracer *tracer);

#endif
