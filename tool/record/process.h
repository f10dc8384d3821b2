/* A recorded process, and the side files that it writes. */
#ifndef TOOL_RECORD_PROCESS_H
#define TOOL_RECORD_PROCESS_H

#include <time.h>

#include "base/memory.h"
#include "record/dump.h"

struct recorded_process {
    pid_t pid, inner_pid;
    int proc_fd;    /* names this process even after its pid is reused; -1 if we came too late */
    int tmp_fd;     /* its /tmp, held so that a container's outlives it; or -1 */
    time_t started; /* older files belong to an earlier owner of the pid */
    int error;      /* the errno of a failure of our own that may have hidden one of its files */
    char *working_folder; /* or NULL */
    bool wants_map;       /* its user asked for the map that we would have removed */
    bool exiting, ended;
    struct side_file map;
    VEC(struct gathered_dump) dumps;
    VEC(struct stat) shared_dumps; /* those that it maps, and another process holds */
};

/* Which originals may go once they are saved. */
struct removable {
    bool dumps, library_dumps, maps;
};

/* `earliest` stands for its start if it has ended already. */
struct recorded_process *process_new(pid_t pid, time_t earliest);

/* Follows it into new mounts, and picks up its map. */
void process_refresh(struct recorded_process *process);

bool process_is_running(const struct recorded_process *process);
bool process_is_fresh(const struct recorded_process *process, const struct stat *status);

/* Saves its files as they are at the end of a period. False, with a warning, if one was not saved.
 */
bool process_cut(struct recorded_process *process, const struct output_folder *folder,
                 struct removable removable);

/* Saves its files in the recording, and frees it. False, with a warning, if one was not saved. */
bool process_finish(struct recorded_process *process, const struct output_folder *folder,
                    struct removable removable);

#endif
