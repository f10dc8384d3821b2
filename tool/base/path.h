/* The parts of a path, and what is there. */
#ifndef TOOL_BASE_PATH_H
#define TOOL_BASE_PATH_H

#include <stdbool.h>

/* The part after the last slash. */
const char *path_base_name(const char *path);

/* The part before the last slash, or else "/" or ".". The caller frees it. */
char *path_folder(const char *path);

/* The path of `name` in the folder that holds `path`. The caller frees it. */
char *path_beside(const char *path, const char *name);

/* Both follow links. */
bool path_is_file(const char *path); /* a regular one */
bool path_is_folder(const char *path);

#endif
