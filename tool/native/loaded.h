/* Makes an ELF file again from what a process has loaded of it. */
#ifndef TOOL_NATIVE_LOADED_H
#define TOOL_NATIVE_LOADED_H

#include "linux/memory.h"

/* `start` is where its header is. Gives a file in memory with the code, the unwinding tables, the
 * build id and the exported symbols; or -1. It has none of the process's writable data. */
int loaded_copy(const struct memory *memory, uint64_t start);

#endif
