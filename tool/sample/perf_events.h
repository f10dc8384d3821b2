/* The events of the perf sampler. An event that children inherit must be bound to one CPU, so there
 * is one for each CPU and each thread that was there at the start. */
#ifndef TOOL_SAMPLE_PERF_EVENTS_H
#define TOOL_SAMPLE_PERF_EVENTS_H

#include "linux/target.h"
#include "sample/perf_rings.h"
#include "sample/refusal.h"

struct perf_events;

/* Amends `attr` to what the kernel allows. Gives NULL if a named process cannot be sampled, and
 * warns of any other that cannot. */
struct perf_events *perf_events_open(struct target *target, struct perf_event_attr *attr,
                                     struct refusal *refusal);

struct rings *perf_events_rings(const struct perf_events *events);

/* Stops the sampling, and gives the number of records that were lost; 0 before Linux 6.0. */
uint64_t perf_events_stop(const struct perf_events *events);

void perf_events_close(struct perf_events *events);

#endif
