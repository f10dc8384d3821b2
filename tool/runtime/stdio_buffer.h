/* Reads what another process has written to a file through stdio, and not yet flushed. It works for
 * glibc on x86-64. */
#ifndef TOOL_RUNTIME_STDIO_BUFFER_H
#define TOOL_RUNTIME_STDIO_BUFFER_H

#include "linux/memory.h"

/* The address of the process's FILE for the file that we have open as `fd`, or 0. */
uint64_t stdio_find_stream(const struct memory *memory, int fd);

/* Copies the unflushed bytes, and gives their number, with the place in the file where they will
 * go. Gives 0 if it cannot be sure of them. */
size_t stdio_read_unflushed(const struct memory *memory, uint64_t stream, int fd, char *bytes,
                            size_t capacity, off_t *offset);

#endif
