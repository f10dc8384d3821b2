/* Follows which threads the tracer samples in the perf sampler's place, so that their time is
 * counted once, and if possible paid for once.
 *
 * An inherited event cannot be taken from one thread alone. So at first perf samples such a thread
 * too, and only its samples in the kernel are kept. Then all events are switched off for a second
 * set, in which those threads have light ones. A child inherits its parent's kind, so whenever a
 * thread has a light event and is not the tracer's, we go back to the first set for a while. */
#ifndef TOOL_SAMPLE_HANDOVER_H
#define TOOL_SAMPLE_HANDOVER_H

#include "sample/perf_events.h"

struct handover;

/* `attr` describes the samples. */
struct handover *handover_new(struct perf_events *events, const struct perf_event_attr *attr);
void handover_free(struct handover *handover);

/* Takes, in order of time, all records but perf's own samples. */
void handover_note(struct handover *handover, const struct perf_event_header *record);

/* How many times to pass one of perf's samples on. `next_stop` is the tracer's next, or NULL. */
unsigned handover_count(const struct handover *handover, const struct record_sample *sample,
                        const struct record_sample *next_stop);

/* Changes the set of events if need be. Call after each delivery. */
void handover_tick(struct handover *handover);

#endif
