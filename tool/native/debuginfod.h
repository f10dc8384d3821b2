/* Finds files by build id in debuginfod's cache and, when that is asked for, on its servers. */
#ifndef TOOL_NATIVE_DEBUGINFOD_H
#define TOOL_NATIVE_DEBUGINFOD_H

#include <stdbool.h>

enum served_file {
    SERVED_BINARY,
    SERVED_DEBUG_FILE
};

/* `id` is in hex. Gives a path, which the caller frees and which may not exist. */
char *served_file_path(const char *id, enum served_file kind, bool download);

#endif
