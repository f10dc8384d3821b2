/* Finds a source file on disk. Its name is untrusted, so only plain text of bounded size is read.
 */
#ifndef TOOL_SOURCE_SEARCH_H
#define TOOL_SOURCE_SEARCH_H

#include <stddef.h>

/* Opens a path for reading without blocking, or gives -1. */
typedef int source_open_fn(void *context, const char *path);

/* Opens the file of that name: at its own path, or else below one of `folders`, which are separated
 * by colons, by as much of its path as is there. A relative name, such as that of a Java class with
 * its package, is also tried below the usual folders of a project. Gives -1 if there is none. */
int source_search(const char *name, const char *folders, source_open_fn *open_path, void *context);

/* A source_open_fn for our own files. */
int source_open_own(void *context, const char *path);

/* Takes over the descriptor. Gives the text, which the caller frees, or NULL. */
char *source_read(int fd, size_t *length);

#endif
