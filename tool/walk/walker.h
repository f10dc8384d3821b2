/* Sits behind a sampler, and turns each sample's registers and copy of the stack into a call chain
 * while the process is still there to be read. Stack bytes, which hold the program's data, go no
 * further. The code that runtimes' readers find goes into a jitdump for each process. */
#ifndef TOOL_WALK_WALKER_H
#define TOOL_WALK_WALKER_H

#include <sys/types.h>

#include "perfdata/records.h"

struct frame_capture; /* runtime/reader.h */
struct source_keeper; /* source/keeper.h */

enum {
    WALKER_STACK_BYTES = 61440 /* to ask the sampler for */
};

struct walker_options {
    struct record_sink next;    /* takes the sampler's records, with the samples walked */
    struct record_sink markers; /* takes the markers of the dumps that are written */
    bool launched;              /* the processes are our command's */
    bool no_readers;            /* the runtimes describe themselves, through their switches */
    uint64_t wait_period;       /* the blocked time that earns a sample, or 0 for none */
    const char *events_folder;  /* as in struct reader_process */
    struct source_keeper *sources;
    void *context;
    /* Makes a folder for one more dump of a process. Gives the dump's absolute path, which the
     * walker frees. */
    char *(*place_dump)(void *context, pid_t pid);
    /* Has the sampler stop a process at each sample, and takes over `capture`. */
    void (*capture_frames)(void *context, pid_t pid, struct frame_capture *capture);
};

struct walker;

struct walker *walker_new(const struct walker_options *options);

/* Takes records in order of time, from a sampler that copies stacks. */
struct record_sink walker_sink(struct walker *walker);

/* Tells of a dump whose marker does not come from the sampler. */
void walker_follow_dump(struct walker *walker, const struct record_mmap *marker);

/* Describes the records that it sends on, given the sampler's description. */
struct perf_event_attr walker_attr(const struct perf_event_attr *sampled);

/* How long the next poll may wait. */
int walker_poll_ms(const struct walker *walker);

/* Call after each poll, and before what it sent on is read or saved. */
void walker_tick(struct walker *walker);

/* Frees it. False, after a warning, if a dump could not be written whole. */
bool walker_finish(struct walker *walker);

#endif
