/* The events of the perf sampler. An event that children inherit must be bound to one CPU, so there
 * is one for each CPU and each thread that was there at the start. */
#ifndef TOOL_SAMPLE_PERF_EVENTS_H
#define TOOL_SAMPLE_PERF_EVENTS_H

#include "linux/target.h"
#include "sample/perf_rings.h"
#include "sample/refusal.h"

enum {
    PERF_LIGHT_PERIODS = 4
};

struct perf_events;

/* Amends `attr` to what the kernel allows. Gives NULL if a named process cannot be sampled, and
 * warns of any other that cannot. */
struct perf_events *perf_events_open(struct target *target, struct perf_event_attr *attr,
                                     struct refusal *refusal);

struct rings *perf_events_rings(const struct perf_events *events);

/* A second set of events, to be used in place of the first. A light event reports all changes, but
 * samples only the kernel if we may, and once in PERF_LIGHT_PERIODS. False if the thread cannot
 * have the event, or if the samples are not of time. */
bool perf_events_add_second(struct perf_events *events, pid_t tid, bool light);
void perf_events_use_second(struct perf_events *events);

/* Goes back to the first set. */
void perf_events_close_second(struct perf_events *events);

bool perf_events_is_light(const struct perf_events *events, const struct record_sample *sample);

/* Stops the sampling, and gives the number of records that were lost; 0 before Linux 6.0. */
uint64_t perf_events_stop(struct perf_events *events);

void perf_events_close(struct perf_events *events);

#endif
