/* An output file that appears whole or not at all. One may be open at a time. */
#ifndef TOOL_BASE_DESTINATION_H
#define TOOL_BASE_DESTINATION_H

#include <stdbool.h>
#include <stdio.h>

struct destination {
    FILE *out;
    const char *path;
    char *target;    /* the path with links followed */
    char *temporary; /* NULL for standard output, a device or a pipe, which are written directly */
};

/* A path of "-" is standard output. Both say why when they fail. */
bool destination_open(struct destination *destination, const char *path);

/* Puts the file in place if every write succeeded; otherwise an older file stays as it was. */
bool destination_close(struct destination *destination);

#endif
