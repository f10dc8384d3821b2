/* All compressed records together form one zstd stream, so a record inside it may straddle two of
 * them. */
#include "perfdata/stream.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    RECORD_TRACING_DATA = 66,
    RECORD_AUXTRACE = 71,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,

    UNPACK_SIZE = 128 << 10,
    /* Real recordings stay far below this growth; a file made to exhaust memory does not. */
    MAX_GROWTH = 4096,
    FREE_GROWTH = 16 << 20
};

static void feed(struct record_stream *stream, struct stream_position *position,
                 struct cursor bytes);

static void unpack(struct record_stream *stream, struct cursor packed)
{
    if (!stream->zstd) {
        stream->zstd = ZSTD_createDStream();
        stream->zstd_output = xmalloc(UNPACK_SIZE);
    }
    stream->packed_bytes += packed.left;
    ZSTD_inBuffer in = {packed.at, packed.left, 0};
    for (bool more = packed.left > 0; more && !perfdata_has_failed(stream->failure);) {
        ZSTD_outBuffer out = {stream->zstd_output, UNPACK_SIZE, 0};
        if (!stream->zstd || ZSTD_isError(ZSTD_decompressStream(stream->zstd, &out, &in))) {
            perfdata_fail(stream->failure, "the compressed data at offset %" PRIu64 " is damaged",
                          stream->plain.offset);
            return;
        }
        stream->unpacked_bytes += out.pos;
        if (stream->unpacked_bytes > FREE_GROWTH + stream->packed_bytes * MAX_GROWTH) {
            perfdata_fail(stream->failure, "it unpacks to over %d times its size, the limit",
                          MAX_GROWTH);
            stream->failure->over_limit = true;
            return;
        }
        feed(stream, &stream->unpacked,
             (struct cursor){.at = out.dst, .left = out.pos, .swapped = stream->swapped});
        more = in.pos < in.size || out.pos == out.size;
    }
}

static void dispatch(struct record_stream *stream, struct stream_position *position,
                     struct perfdata_record record)
{
    bool plain = position == &stream->plain;
    if (record.type == RECORD_TRACING_DATA) {
        position->to_skip = cursor_u32(&record.body);
    } else if (record.type == RECORD_AUXTRACE) {
        position->to_skip = cursor_u64(&record.body);
    } else if (record.type == RECORD_COMPRESSED && plain) {
        unpack(stream, record.body);
    } else if (record.type == RECORD_COMPRESSED2 && plain) {
        uint64_t size = cursor_u64(&record.body);
        unpack(stream, cursor_part(record.body, 0, size));
    } else {
        stream->take(stream->context, record);
    }
}

/* Takes the record at the front. If it is not all there, gives the size that is needed to go on. */
static size_t take(struct record_stream *stream, struct stream_position *position,
                   struct cursor *bytes)
{
    if (bytes->left < RECORD_HEADER_SIZE)
        return RECORD_HEADER_SIZE;
    struct perfdata_record record = {.body = *bytes};
    record.type = cursor_u32(&record.body);
    record.misc = cursor_u16(&record.body);
    size_t size = cursor_u16(&record.body);
    if (size < RECORD_HEADER_SIZE) {
        perfdata_fail(stream->failure, "the record at offset %" PRIu64 " is damaged",
                      stream->plain.offset);
        return 0;
    }
    if (size > bytes->left)
        return size;
    record.body.left = size - RECORD_HEADER_SIZE;
    dispatch(stream, position, record);
    cursor_skip(bytes, size, 1);
    position->offset += size;
    return 0;
}

/* Moves bytes to the unfinished record, until it has `wanted` of them or there are no more. */
static void gather(struct stream_position *position, struct cursor *bytes, size_t wanted)
{
    size_t count = wanted - position->partial.count;
    count = count < bytes->left ? count : bytes->left;
    vec_reserve(&position->partial, count);
    cursor_copy(bytes, position->partial.items + position->partial.count, count);
    position->partial.count += count;
}

static void feed(struct record_stream *stream, struct stream_position *position,
                 struct cursor bytes)
{
    while (!perfdata_has_failed(stream->failure)) {
        if (position->partial.count) {
            struct cursor partial = {.at = position->partial.items,
                                     .left = position->partial.count,
                                     .swapped = stream->swapped};
            size_t wanted = take(stream, position, &partial);
            if (!wanted)
                position->partial.count = 0;
            else if (bytes.left)
                gather(position, &bytes, wanted);
            else
                return;
        } else if (!bytes.left) {
            return;
        } else if (position->to_skip) {
            uint64_t count = position->to_skip < bytes.left ? position->to_skip : bytes.left;
            cursor_skip(&bytes, count, 1);
            position->to_skip -= count;
            position->offset += count;
        } else {
            size_t wanted = take(stream, position, &bytes);
            if (wanted)
                gather(position, &bytes, wanted);
        }
    }
}

void record_stream_feed(struct record_stream *stream, const void *bytes, size_t size)
{
    feed(stream, &stream->plain,
         (struct cursor){.at = bytes, .left = size, .swapped = stream->swapped});
}

void record_stream_end(struct record_stream *stream)
{
    if (stream->plain.partial.count || stream->unpacked.partial.count)
        perfdata_fail(stream->failure, "it is cut off inside the record at offset %" PRIu64,
                      stream->plain.offset);
    ZSTD_freeDStream(stream->zstd);
    free(stream->zstd_output);
    stream->zstd = NULL;
    stream->zstd_output = NULL;
}

void record_stream_free(struct record_stream *stream)
{
    free(stream->plain.partial.items);
    free(stream->unpacked.partial.items);
    ZSTD_freeDStream(stream->zstd);
    free(stream->zstd_output);
}
