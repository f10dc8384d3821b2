/* A range of a process's memory, laid out as in the kernel's PERF_RECORD_MMAP2. */
#ifndef TOOL_LINUX_MAPPING_H
#define TOOL_LINUX_MAPPING_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>

struct record_mapping {
    uint64_t address, length, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
};

/* Whether it is a read-only part of a file. Stock perf finds unwinding tables only through these,
 * so with DWARF stacks the samplers report them too, flagged PERF_RECORD_MISC_MMAP_DATA. */
static inline bool mapping_may_hold_tables(const struct record_mapping *mapping)
{
    return mapping->inode && mapping->protection == PROT_READ && !(mapping->flags & MAP_SHARED);
}

#endif
