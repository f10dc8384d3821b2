/* What the parts of the perf.data reader share. */
#ifndef TOOL_PERFDATA_PRIVATE_H
#define TOOL_PERFDATA_PRIVATE_H

#include <string.h>
#include <zstd.h>

#include "base/number_map.h"
#include "perfdata/reader.h"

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

/* A sequence of records that arrives in pieces. */
struct perfdata_stream {
    VEC(uint8_t) partial; /* the start of a record */
    uint64_t to_skip;     /* trace data, which follows its record */
    uint64_t offset;      /* of the next record */
};

/* A sample whose user call chain the kernel will send later. */
struct perfdata_deferred {
    struct perfdata_sample sample; /* owns its chain */
    uint64_t cookie;
};

struct perfdata {
    struct perfdata_visitor visitor;
    struct perfdata_info info;
    struct interner strings;
    bool swapped;
    bool in_pieces; /* the records are in several files, so rounds mean nothing */
    bool refused;   /* `damage` is a limit, and makes the whole file useless */
    char *damage;
    uint64_t latest_time; /* of a sample; it stands in for records that have no time */

    struct number_map ids; /* of samples -> their event, plus one */
    VEC(struct perfdata_deferred) deferred;
    uint64_t *chain; /* room for two chains, to swap or join them */

    struct perfdata_stream plain, unpacked;
    ZSTD_DStream *zstd;
    uint8_t *zstd_output;
    uint64_t packed_bytes, unpacked_bytes;
};

/* The text that ends at a NUL or with the cursor. */
const char *perfdata_text(struct perfdata *reader, struct cursor cursor);

/* perfdata_header.c */
bool perfdata_take_event(struct perfdata *reader, struct cursor attr, struct cursor ids);
uint32_t perfdata_event_of(const struct perfdata *reader, uint64_t id);
void perfdata_take_feature(struct perfdata *reader, uint64_t feature, struct cursor data);
void perfdata_take_file_id(struct perfdata *reader, struct perfdata_record record);

/* perfdata_records.c */
void perfdata_take_record(struct perfdata *reader, struct perfdata_record record);

/* perfdata_samples.c */
void perfdata_take_sample(struct perfdata *reader, struct perfdata_record record);
void perfdata_take_deferred(struct perfdata *reader, struct perfdata_record record);
void perfdata_release_deferred(struct perfdata *reader);

/* perfdata_stream.c. Checks that no record was left unfinished. */
void perfdata_end_stream(struct perfdata *reader);

#endif
