/* The part of `record` that reads the recorded processes from outside: their counters, and the code
 * of those that write no jitdump themselves. */
#ifndef TOOL_RECORD_OBSERVER_H
#define TOOL_RECORD_OBSERVER_H

#include <sys/types.h>

#include "perfdata/records.h"
#include "record/folder.h"

struct observer;

/* It adds the markers of its dumps to `file`, and passes the sampler's records on to `next`. */
struct observer *observer_new(const struct output_folder *folder, struct record_sink file,
                              struct record_sink next);

/* For -p, before the sampling starts: saves the code that the process has now, and from then on
 * follows its code and its children's. Without this call, only counters are read. */
void observer_attach(struct observer *observer, pid_t pid);

/* It learns of processes from the records. */
struct record_sink observer_sink(struct observer *observer);

/* Call after each poll. */
void observer_tick(struct observer *observer);

/* Takes a last look, and frees. False, with a warning, if something could not be saved. */
bool observer_finish(struct observer *observer);

#endif
