/* A traced process's mappings. Nothing announces a new one, so we read /proc/PID/maps when a sample
 * suggests it, and report what has changed. */
#ifndef TOOL_SAMPLE_PTRACE_MAPPINGS_H
#define TOOL_SAMPLE_PTRACE_MAPPINGS_H

#include "linux/proc.h"
#include "perfdata/records.h"

/* Zero is empty, and as of before the sampling began. */
struct known_mappings {
    proc_mappings list;
    uint64_t time;       /* at which the list was true */
    uint64_t rest_until; /* the earliest time for a scan that may not be needed */
    uint64_t sizes;      /* proc_mapped_sizes at that time */
};

/* Readers give a child its parent's mappings, so those are not news. */
struct known_mappings mappings_inherit(const struct known_mappings *parent, uint64_t birth);

void mappings_forget(struct known_mappings *known, uint64_t time);

/* Whether to scan before this sample is delivered. */
bool mappings_are_stale(const struct known_mappings *known, const struct record_sample *sample);

/* `tables` is as for proc_read_mappings. The id's time is not used. */
void mappings_scan(struct known_mappings *known, struct record_id id, bool tables,
                   const struct record_sink *sink);

#endif
