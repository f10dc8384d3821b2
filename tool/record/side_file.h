/* A dump, map or listing that a recorded process writes. It is held open from the moment that it
 * is found, so that it outlives the process's container. */
#ifndef TOOL_RECORD_SIDE_FILE_H
#define TOOL_RECORD_SIDE_FILE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

struct side_file {
    int fd, folder;
    char *name;         /* NULL if it is not open */
    struct stat status; /* when it was opened */
};

/* Opens only a regular file, and not through a link. Sets errno on failure. */
bool side_file_open(struct side_file *file, int folder, const char *name);
void side_file_close(struct side_file *file);

/* Whether the errno of an open tells of our own trouble, such as too many open files, and not of
 * what the process has or lets us read. */
bool side_file_error_is_ours(int error);

/* Whether `name` in `folder` is this very file. */
bool side_file_is(const struct side_file *file, int folder, const char *name);

/* Puts the file at `target`, and with `move` removes the original. Warns on failure. */
bool side_file_save(const struct side_file *file, const char *target, bool move);

/* The same for a small file that is rewritten in place: copies it as it was at one moment. */
bool side_file_snapshot(const struct side_file *file, const char *target);

void side_file_remove(const struct side_file *file);

#endif
