/* The ptrace sampler's loop: at each tick it interrupts the threads that are running, samples them
 * when they stop, and passes every other stop on as if nobody were tracing. */
#ifndef TOOL_SAMPLE_PTRACE_TRACER_H
#define TOOL_SAMPLE_PTRACE_TRACER_H

#include <stdatomic.h>

#include "sample/sampler.h"

struct tracer;

/* Gives NULL with errno. Both calls must come from one thread, with SIGCHLD blocked in all. */
struct tracer *tracer_attach(const struct sampler_options *options, struct record_sink sink);

/* Samples until the process ends or `stop` is set, and frees the tracer. The calling thread must
 * then exit: that detaches from sleeping threads without waking them, as nothing else can. */
void tracer_run(struct tracer *tracer, const atomic_bool *stop);

#endif
