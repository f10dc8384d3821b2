/* One jitdump on its way into the recording. */
#ifndef TOOL_RECORD_DUMP_H
#define TOOL_RECORD_DUMP_H

#include <sys/types.h>

#include "jitfiles/jitdump_mirror.h"
#include "record/folder.h"
#include "record/side_file.h"

struct gathered_dump {
    struct side_file file;
    char *library_folder; /* the name of the folder that our library made for it, or NULL */
    bool staging;
    pid_t inner_pid;               /* as its writer knows itself */
    pid_t pid;                     /* as the samples know its writer */
    char *target;                  /* its absolute path in the recording */
    char *original;                /* the path by which we reach it */
    struct jitdump_mirror *mirror; /* NULL unless it has outlived a period */
};

/* Opens the dump that process `viewer` knows by `path`. Sets errno on failure. */
bool dump_open(struct gathered_dump *dump, pid_t viewer, const char *path);

/* Chooses its target. Until it is saved, a link to the original stands there, which keeps the
 * recording readable if we are killed. `viewer` and `path` are as for dump_open. */
void dump_place(struct gathered_dump *dump, pid_t pid, pid_t viewer, const char *path,
                const struct output_folder *folder);

/* Of two dumps of a running process, save the staging file first: records pass from it to the
 * other. With `move`, nothing of the original is left behind. */
bool dump_save(const struct gathered_dump *dump, bool move);

/* For a dump that outlives a period: saves what it has now, in the same order as above. With
 * `release`, what is saved no longer takes space in the original. */
bool dump_cut(struct gathered_dump *dump, bool release);

/* After that, gives it a target in the next period's folder, which starts with its live code. */
void dump_resume(struct gathered_dump *dump, const struct output_folder *folder);

/* Makes a dump's bytes say that process `pid` wrote them. */
void dump_replace_pids(char *bytes, size_t size, uint32_t pid);

void dump_close(struct gathered_dump *dump);

#endif
