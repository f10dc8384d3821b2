/* The events that can be sampled, under perf's names. */
#ifndef TOOL_SAMPLE_EVENT_H
#define TOOL_SAMPLE_EVENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sampled_event {
    const char *name;
    uint32_t type;
    uint64_t config;
};

/* The first is the default. */
extern const struct sampled_event sampled_events[];
extern const size_t sampled_event_count;

/* Whether it counts CPU time, which is all that ptrace can sample. */
bool sampled_event_is_time(const struct sampled_event *event);

/* Whether it happens only in the kernel, so that it needs permission to profile that. */
bool sampled_event_needs_kernel(uint32_t type, uint64_t config);

#endif
