/* Reaches a file that a process has mapped, which may be in a container, replaced or deleted. */
#ifndef TOOL_NATIVE_MAPPED_H
#define TOOL_NATIVE_MAPPED_H

#include <stdint.h>
#include <sys/types.h>

/* Opens the very file, or gives -1. One that is gone from its path opens only if it is the program,
 * or with CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE. */
int mapped_open(pid_t pid, const char *path, uint64_t inode);

/* For when that fails: see loaded_copy. */
int mapped_copy(pid_t pid, const char *path, uint64_t inode);

#endif
