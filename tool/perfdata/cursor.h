/* Reads numbers from untrusted bytes in either byte order. */
#ifndef TOOL_PERFDATA_CURSOR_H
#define TOOL_PERFDATA_CURSOR_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    RECORD_HEADER_SIZE = 8
};

/* Bytes that are read from the front. Reading past the end gives zeros and sets `overrun`. */
struct cursor {
    const uint8_t *at;
    size_t left;
    bool swapped, overrun;
};

/* Gives the bytes that were stepped over, or NULL. */
static inline const uint8_t *cursor_skip(struct cursor *cursor, uint64_t count, size_t size)
{
    uint64_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > cursor->left) {
        cursor->overrun = true;
        cursor->left = 0;
        return NULL;
    }
    const uint8_t *start = cursor->at;
    cursor->at += bytes;
    cursor->left -= bytes;
    return start;
}

static inline void cursor_copy(struct cursor *cursor, void *value, size_t size)
{
    const uint8_t *bytes = cursor_skip(cursor, 1, size);
    if (bytes)
        memcpy(value, bytes, size);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    uint16_t value = 0;
    cursor_copy(cursor, &value, sizeof value);
    return cursor->swapped ? __builtin_bswap16(value) : value;
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    uint32_t value = 0;
    cursor_copy(cursor, &value, sizeof value);
    return cursor->swapped ? __builtin_bswap32(value) : value;
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    uint64_t value = 0;
    cursor_copy(cursor, &value, sizeof value);
    return cursor->swapped ? __builtin_bswap64(value) : value;
}

/* A cursor over part of another. It is empty and overrun if the part is not wholly inside. */
static inline struct cursor cursor_part(struct cursor whole, uint64_t offset, uint64_t size)
{
    cursor_skip(&whole, offset, 1);
    if (size > whole.left)
        cursor_skip(&whole, size, 1);
    else
        whole.left = size;
    return whole;
}

static inline struct cursor cursor_from(struct cursor whole, uint64_t offset)
{
    cursor_skip(&whole, offset, 1);
    return whole;
}

struct perfdata_record {
    uint32_t type;
    uint16_t misc;
    struct cursor body;
};

#endif
