/* The parts of a path, and what is there. */
#ifndef TOOL_BASE_PATH_H
#define TOOL_BASE_PATH_H

#include <stdbool.h>
#include <sys/stat.h>

/* The part after the last slash. */
const char *path_base_name(const char *path);

/* The part before the last slash, or else "/" or ".". The caller frees it. */
char *path_folder(const char *path);

/* The path of `name` in the folder that holds `path`. The caller frees it. */
char *path_beside(const char *path, const char *name);

/* Both follow links. */
bool path_is_file(const char *path); /* a regular one */
bool path_is_folder(const char *path);

/* Makes a folder and its parents. A failure shows when the folder is used. */
void path_make_folders(const char *path, mode_t mode);

/* Removes a folder with all that it holds, and follows no link. */
void path_remove_tree(const char *path);

/* Whether the file that lstat described is another user's, in a sticky folder such as /tmp, where
 * anyone can plant a name for us to write to. */
bool path_is_planted(const char *path, const struct stat *status);

/* Resolves the links in a path that is to be written, and gives the result for the caller to free.
 * The path need not exist. Links in /proc stay, since only the kernel can follow them. If the file
 * or a link on the way is planted, this says so and gives NULL. */
char *path_resolve_output(const char *path);

#endif
