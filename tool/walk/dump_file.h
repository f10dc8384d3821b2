/* The file that a process's code log goes to. It is made when it is first needed. */
#ifndef TOOL_WALK_DUMP_FILE_H
#define TOOL_WALK_DUMP_FILE_H

#include "walk/walker.h"

/* Set `options` and `pid`, and zero the rest. */
struct dump_file {
    const struct walker_options *options;
    pid_t pid;
    char *path; /* NULL until it is opened */
    int fd;
    bool failed;
};

/* Makes the file and sends its marker, unless that has been done. */
void dump_file_open(struct dump_file *file, uint64_t time);

/* A code_log_write_fn for an open file. */
void dump_file_write(void *file, const void *bytes, size_t size);

/* False, after a warning, if it was not written whole. */
bool dump_file_close(struct dump_file *file);

#endif
