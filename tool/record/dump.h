/* One jitdump on its way into the recording. */
#ifndef TOOL_RECORD_DUMP_H
#define TOOL_RECORD_DUMP_H

#include <sys/types.h>

#include "record/folder.h"
#include "record/side_file.h"

struct gathered_dump {
    struct side_file file;
    char *library_folder; /* the name of the folder that our library made for it, or NULL */
    bool staging;
    pid_t inner_pid; /* as its writer knows itself */
    pid_t pid;       /* as the samples know its writer */
    char *target;    /* its absolute path in the recording */
};

/* The PID of a path that ends in /jit-PID.dump, or 0. */
pid_t dump_pid_in_path(const char *path);

/* Opens the dump that process `viewer` knows by `path`. Sets errno on failure. */
bool dump_open(struct gathered_dump *dump, pid_t viewer, const char *path);

/* Chooses its target and reserves the name. `path` is as for dump_open. */
void dump_place(struct gathered_dump *dump, pid_t pid, const char *path,
                const struct output_folder *folder);

/* Of two dumps of a running process, save the staging file first: records pass from it to the
 * other. With `move`, nothing of the original is left behind. */
bool dump_save(const struct gathered_dump *dump, bool move);

/* Makes a dump's bytes say that process `pid` wrote them. */
void dump_replace_pids(char *bytes, size_t size, uint32_t pid);

/* Removes the logs that V8 puts beside a dump, unless the user had it log something. Tells
 * whether there were any: the dump's own header may have been lost with V8's buffer. */
bool dump_remove_v8_logs(const struct gathered_dump *dump);

void dump_close(struct gathered_dump *dump);

#endif
