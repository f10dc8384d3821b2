/* Decides which dumps and maps belong to each process, and reads them into its code table. */
#ifndef TOOL_RESOLVE_SIDE_FILES_H
#define TOOL_RESOLVE_SIDE_FILES_H

#include "resolve/dumps.h"
#include "resolve/processes.h"

/* What was found for one process. Each path may be NULL. */
struct process_files {
    VEC(const char *) used;
    struct dump_outcome dumps;
    const char *map;
    const char *missing_dump;  /* it has a marker, but is gone */
    const char *unmarked_dump; /* it was found by its name alone */
    const char *unreadable_file;
    const char *stale_map; /* it has the pid, but by its date is another process's */
};

struct side_files;

/* Keeps the pointers. */
struct side_files *side_files_new(const struct recording_source *source, struct profile *profile,
                                  const struct processes *processes, const struct queue *queue);
void side_files_free(struct side_files *files);

/* Reads what is new for each process that has samples, and calls `changed` for those whose code
 * table may have changed. */
void side_files_read(struct side_files *files, void (*changed)(void *context, uint32_t process),
                     void *context);

/* Valid for the processes that existed at the last reading, and until the next. */
const struct process_files *side_files_of(const struct side_files *files, uint32_t process);

/* All that were read, for i from 0 until the result is NULL. */
const char *side_files_at(const struct side_files *files, size_t i);

/* Where the dump of a marker is now, or NULL. */
const char *side_files_find_dump(struct side_files *files, const struct marker *marker);

#endif
