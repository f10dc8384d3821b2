#include "runtime/python/prefetch.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    MAX_BLOCKS = 64,
    BLOCK_BYTES = 2048 /* divides a page, so a whole block is mapped if any of it is */
};

struct python_prefetch {
    const struct memory *memory;
    pid_t pid;
    uint64_t thread;
    size_t count;
    struct memory_range blocks[MAX_BLOCKS];
    bool used[MAX_BLOCKS];
    uint8_t bytes[MAX_BLOCKS][BLOCK_BYTES];
};

struct python_prefetch *python_prefetch_new(void)
{
    return xcalloc(1, sizeof(struct python_prefetch));
}

void python_prefetch_free(struct python_prefetch *prefetch)
{
    free(prefetch);
}

void python_prefetch_begin(struct python_prefetch *prefetch, const struct memory *memory,
                           uint64_t thread)
{
    bool same = prefetch->pid == memory->pid && prefetch->thread == thread;
    size_t kept = 0;
    for (size_t i = 0; same && i < prefetch->count; i++) {
        if (!prefetch->used[i])
            continue;
        prefetch->blocks[kept] = prefetch->blocks[i];
        prefetch->blocks[kept].bytes = prefetch->bytes[kept];
        prefetch->used[kept++] = false;
    }
    prefetch->memory = memory;
    prefetch->pid = memory->pid;
    prefetch->thread = thread;
    prefetch->count = kept;
    memory_gather(memory, prefetch->blocks, kept);
}

static bool holds(const struct memory_range *block, uint64_t address, size_t size)
{
    return size <= block->size && address - block->address <= block->size - size;
}

bool python_prefetch_read(struct python_prefetch *prefetch, uint64_t address, void *bytes,
                          size_t size, bool neighbours)
{
    size_t at = 0;
    while (at < prefetch->count && !holds(&prefetch->blocks[at], address, size))
        at++;
    if (at == MAX_BLOCKS || size > BLOCK_BYTES)
        return memory_read(prefetch->memory, address, bytes, size);
    struct memory_range *block = &prefetch->blocks[at];
    if (at == prefetch->count) {
        uint64_t start = address - address % BLOCK_BYTES;
        *block = (struct memory_range){start, prefetch->bytes[at], BLOCK_BYTES};
        if (!neighbours || !holds(block, address, size))
            *block = (struct memory_range){address, prefetch->bytes[at], size};
        if (!memory_read(prefetch->memory, block->address, block->bytes, block->size))
            return false;
        prefetch->count++;
    }
    prefetch->used[at] = true;
    memcpy(bytes, prefetch->bytes[at] + (address - block->address), size);
    return true;
}
