/* Another process's memory, or an image that stands in for it in a test. What is read is untrusted,
 * and may change between two reads. */
#ifndef TOOL_LINUX_MEMORY_H
#define TOOL_LINUX_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct memory {
    /* False, with errno, unless all was read. ESRCH means that the process has ended. */
    bool (*read)(const struct memory *memory, uint64_t address, void *bytes, size_t size);
    pid_t pid;
    void *context; /* for a stand-in */
};

struct memory memory_of_process(pid_t pid);

static inline bool memory_read(const struct memory *memory, uint64_t address, void *bytes,
                               size_t size)
{
    return memory->read(memory, address, bytes, size);
}

struct memory_range {
    uint64_t address;
    void *bytes;
    size_t size;
};

/* Reads many ranges with few system calls. One that cannot be read comes back as zeros. */
void memory_gather(const struct memory *memory, const struct memory_range *ranges, size_t count);

/* A little-endian number of 1 to 8 bytes, or 0 if it cannot be read. */
uint64_t memory_number(const struct memory *memory, uint64_t address, size_t size);

/* A copy with a NUL after it, which the caller frees; or NULL. The caller bounds `size`. */
void *memory_copy(const struct memory *memory, uint64_t address, size_t size);

/* Reads a NUL-ended text. False if it cannot be read, or does not fit. */
bool memory_text(const struct memory *memory, uint64_t address, char *text, size_t capacity);

#endif
