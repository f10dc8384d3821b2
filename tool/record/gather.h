/* Sits between a sampler and perf.data. It learns of processes and their dumps from the records,
 * points each dump's marker into the recording, and saves a process's files when that ends. */
#ifndef TOOL_RECORD_GATHER_H
#define TOOL_RECORD_GATHER_H

#include <sys/types.h>

#include "perfdata/records.h"
#include "record/folder.h"

struct gather;

/* Files are moved only if we `launched` the command, and are otherwise copied. `scratch` is where
 * runtimes are told to write. Call this while the environment is still the user's own. */
struct gather *gather_new(const struct output_folder *folder, const char *scratch,
                          struct record_sink next, bool launched);

struct record_sink gather_sink(struct gather *gather);

/* Call after each poll. Without `may_save`, the files of processes that have ended are only held.
 */
void gather_tick(struct gather *gather, bool may_save);

/* These concern the recorded processes that still run, in one process group. */
void gather_signal(const struct gather *gather, pid_t group, pid_t except, int number);
bool gather_any_running(const struct gather *gather, pid_t group);

/* Ends a period: saves the files of all processes, as they are now. False as for gather_finish. */
bool gather_cut(struct gather *gather);

/* Once the folder is the next period's, gives the dumps their places there. */
void gather_resume(struct gather *gather);

/* Then this gives the markers of each process, at `id`. */
void gather_put_markers(const struct gather *gather, struct record_id id,
                        const struct record_sink *sink);

/* Brings the copies of those dumps up to date. */
void gather_update_dumps(struct gather *gather);

/* Saves what is left, and frees. False, with a warning, if some file could not be saved. */
bool gather_finish(struct gather *gather);

#endif
