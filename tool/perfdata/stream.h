/* Cuts a stream of bytes into records, and unpacks the compressed ones. */
#ifndef TOOL_PERFDATA_STREAM_H
#define TOOL_PERFDATA_STREAM_H

#include <zstd.h>

#include "base/memory.h"
#include "perfdata/cursor.h"
#include "perfdata/failure.h"

/* How far one sequence of records has been read. */
struct stream_position {
    VEC(uint8_t) partial; /* the start of a record */
    uint64_t to_skip;     /* trace data, which follows its record */
    uint64_t offset;      /* of the next record */
};

/* Set the first four fields and zero the rest. */
struct record_stream {
    void (*take)(void *context, struct perfdata_record record);
    void *context;
    struct perfdata_failure *failure; /* nothing more is read after one */
    bool swapped;

    struct stream_position plain, unpacked;
    ZSTD_DStream *zstd;
    uint8_t *zstd_output;
    uint64_t packed_bytes, unpacked_bytes;
};

/* The bytes may end anywhere. */
void record_stream_feed(struct record_stream *stream, const void *bytes, size_t size);

/* Fails if a record is unfinished. Another file may then be fed. */
void record_stream_end(struct record_stream *stream);

void record_stream_free(struct record_stream *stream);

#endif
