/* The part of `record` that reads the recorded processes from outside: their counters, and the code
 * of those that write no jitdump themselves. */
#ifndef TOOL_RECORD_HOSTS_H
#define TOOL_RECORD_HOSTS_H

#include <sys/types.h>

#include "perfdata/records.h"
#include "record/folder.h"

struct hosts;

/* It adds the markers of its dumps to `file`, and passes the sampler's records on to `next`. */
struct hosts *hosts_new(const struct output_folder *folder, struct record_sink file,
                        struct record_sink next);

/* For -p, before the sampling starts: saves the code that the process has now, and from then on
 * follows its code and its children's. Without this call, only counters are read. */
void hosts_attach(struct hosts *hosts, pid_t pid);

/* For a process that an earlier period met. `wants_code` is true for -p, as above. */
void hosts_resume(struct hosts *hosts, pid_t pid, bool wants_code);

/* It learns of processes from the records. */
struct record_sink hosts_sink(struct hosts *hosts);

/* Call after each poll. */
void hosts_tick(struct hosts *hosts);

/* Takes a last look, and frees. False, with a warning, if something could not be saved. */
bool hosts_finish(struct hosts *hosts);

#endif
