/* The small reads of one stop. A stack mostly lies where it did at the thread's last stop, so all
 * that was needed then is read at the start, with one system call. */
#ifndef TOOL_RUNTIME_PYTHON_PREFETCH_H
#define TOOL_RUNTIME_PYTHON_PREFETCH_H

#include "linux/memory.h"

struct python_prefetch;

struct python_prefetch *python_prefetch_new(void);
void python_prefetch_free(struct python_prefetch *prefetch);

/* Starts a stop. Nothing that was read before is used again. */
void python_prefetch_begin(struct python_prefetch *prefetch, const struct memory *memory,
                           uint64_t thread);

/* Like memory_read, but what cannot be read may also come back as zeros. With `neighbours`, the
 * memory around it is likely to be wanted too. */
bool python_prefetch_read(struct python_prefetch *prefetch, uint64_t address, void *bytes,
                          size_t size, bool neighbours);

#endif
