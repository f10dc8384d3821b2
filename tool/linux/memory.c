#include "linux/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "base/memory.h"
#include "base/number.h"

enum {
    PAGE_BYTES = 4096,
    RANGES_AT_ONCE = 256
};

static bool read_process(const struct memory *memory, uint64_t address, void *bytes, size_t size)
{
    struct iovec local = {bytes, size}, remote = {(void *)(uintptr_t)address, size};
    ssize_t count = process_vm_readv(memory->pid, &local, 1, &remote, 1, 0);
    if (count >= 0 && (size_t)count < size)
        errno = EFAULT;
    return count >= 0 && (size_t)count == size;
}

struct memory memory_of_process(pid_t pid)
{
    return (struct memory){read_process, pid, NULL};
}

/* Gives how many of the first ranges it read whole. */
static size_t gather_process(pid_t pid, const struct memory_range *ranges, size_t count)
{
    struct iovec local[RANGES_AT_ONCE], remote[RANGES_AT_ONCE];
    count = number_min(count, RANGES_AT_ONCE);
    if (count == 0)
        return 0;
    for (size_t i = 0; i < count; i++) {
        local[i] = (struct iovec){ranges[i].bytes, ranges[i].size};
        remote[i] = (struct iovec){(void *)(uintptr_t)ranges[i].address, ranges[i].size};
    }
    ssize_t left = process_vm_readv(pid, local, count, remote, count, 0);
    size_t whole = 0;
    while (whole < count && left >= (ssize_t)ranges[whole].size)
        left -= (ssize_t)ranges[whole++].size;
    return whole;
}

void memory_gather(const struct memory *memory, const struct memory_range *ranges, size_t count)
{
    for (size_t at = 0; at < count; at++) {
        if (memory->read == read_process)
            at += gather_process(memory->pid, ranges + at, count - at);
        if (at < count &&
            !memory_read(memory, ranges[at].address, ranges[at].bytes, ranges[at].size))
            memset(ranges[at].bytes, 0, ranges[at].size);
    }
}

uint64_t memory_number(const struct memory *memory, uint64_t address, size_t size)
{
    uint64_t number = 0;
    return size <= sizeof number && memory_read(memory, address, &number, size) ? number : 0;
}

void *memory_copy(const struct memory *memory, uint64_t address, size_t size)
{
    char *copy = xmalloc(size + 1);
    copy[size] = '\0';
    if (memory_read(memory, address, copy, size))
        return copy;
    free(copy);
    return NULL;
}

bool memory_text(const struct memory *memory, uint64_t address, char *text, size_t capacity)
{
    /* A page at a time, since the one after the text's end may not be mapped. */
    for (size_t done = 0, size; done < capacity; done += size) {
        size = number_min(PAGE_BYTES - (address + done) % PAGE_BYTES, capacity - done);
        if (!memory_read(memory, address + done, text + done, size))
            return false;
        if (memchr(text + done, '\0', size))
            return true;
    }
    return false;
}
