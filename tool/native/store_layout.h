/* The layout of binaries.bin, which docs/formats.md describes. */
#ifndef TOOL_NATIVE_STORE_LAYOUT_H
#define TOOL_NATIVE_STORE_LAYOUT_H

#include <stdint.h>
#include <time.h>

#define BINARY_STORE_FILE "binaries.bin"
#define BINARY_STORE_MAGIC "JSCPBIN1"

enum {
    KEPT_BUILD_ID_MAX = 20,
    KEPT_BODY_MAX = 64 << 20,
    KEPT_STRIPPED = 1,    /* it had only its exported symbols */
    KEPT_OVERWRITTEN = 2, /* before it could be read */
    KEPT_FROM_MEMORY = 4  /* it could not be opened */
};

/* Then the path with its NUL, and then the body as one zstd frame. */
struct kept_header {
    uint64_t inode;
    uint64_t from, until;    /* the times of the mappings that it describes */
    uint64_t size, modified; /* these tell builds apart that have no id */
    uint8_t build_id[KEPT_BUILD_ID_MAX];
    uint8_t build_id_size, flags;
    uint16_t machine;
    uint32_t path_size, packed_size;
};

static inline uint64_t kept_time(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* A body starts with this, and its parts follow in the same order. */
struct kept_counts {
    uint32_t segments, symbols, ranges, positions, code_bytes, string_bytes;
};

struct kept_segment {
    uint64_t offset, address, size;
};

/* Sorted by offset. Texts are offsets into the strings, where 0 is none. */
struct kept_symbol {
    uint64_t offset, size;
    uint32_t name;
    uint32_t code; /* where its bytes are, plus one; or 0 */
};

/* Sorted by offset. */
struct kept_range {
    uint64_t offset;
    uint32_t size, position;
};

/* These count from 1. */
struct kept_position {
    uint32_t function, file, line, column;
    uint32_t caller; /* an earlier position, into which this one is inlined; or 0 */
};

#endif
