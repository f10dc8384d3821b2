/* Reads a process's dumps, and puts them on the samples' clock. Dumps use CLOCK_MONOTONIC or the
 * CPU's counter. Samples may be on perf's default clock, and no file says how that relates to
 * CLOCK_MONOTONIC. */
#ifndef TOOL_RESOLVE_DUMPS_H
#define TOOL_RESOLVE_DUMPS_H

#include "model/profile.h"
#include "resolve/queue.h"
#include "resolve/source.h"

/* How the reading of one process's dumps went. Each path is NULL unless a dump has that fault. */
struct dump_outcome {
    bool has_code, clock_estimated;
    const char *cut_off, *damaged;
    const char *mistimed; /* its first record is later than the last sample, */
    uint64_t mistiming;   /* by this many nanoseconds */
};

struct dump_request {
    const struct recording_source *source;
    struct profile *profile;
    const struct queue *queue; /* its samples help to estimate a clock's offset */
    uint32_t process;
    const char *path;
    uint64_t marker_time; /* 0 if unknown */
};

/* Adds the dump to the process's code table, and sets its clock offset. In a live recording, a
 * later call adds what the dump has gained. Gives false if it cannot be read. */
bool dumps_read(const struct dump_request *request, struct dump_outcome *outcome);

#endif
