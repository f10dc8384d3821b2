/* Cuts a stream of bytes into records, and unpacks the compressed ones. All compressed records form
 * one zstd stream, and a record inside it may straddle two of them. */
#include <inttypes.h>
#include <stdlib.h>

#include "perfdata/cursor.h"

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

static void feed(struct perfdata *reader, struct perfdata_stream *stream, struct cursor bytes);

static void unpack(struct perfdata *reader, struct cursor packed)
{
    if (!reader->zstd) {
        reader->zstd = ZSTD_createDStream();
        reader->zstd_output = xmalloc(UNPACK_SIZE);
    }
    reader->packed_bytes += packed.left;
    ZSTD_inBuffer in = {packed.at, packed.left, 0};
    for (bool more = packed.left > 0; more && !reader->damage;) {
        ZSTD_outBuffer out = {reader->zstd_output, UNPACK_SIZE, 0};
        if (!reader->zstd || ZSTD_isError(ZSTD_decompressStream(reader->zstd, &out, &in))) {
            perfdata_stop(reader, "the compressed data at offset %" PRIu64 " is damaged",
                          reader->plain.offset);
            return;
        }
        reader->unpacked_bytes += out.pos;
        if (reader->unpacked_bytes > FREE_GROWTH + reader->packed_bytes * MAX_GROWTH) {
            perfdata_stop(reader, "it unpacks to over %d times its size, the limit", MAX_GROWTH);
            reader->refused = true;
            return;
        }
        feed(reader, &reader->unpacked,
             (struct cursor){.at = out.dst, .left = out.pos, .swapped = reader->swapped});
        more = in.pos < in.size || out.pos == out.size;
    }
}

static void dispatch(struct perfdata *reader, struct perfdata_stream *stream,
                     struct perfdata_record record)
{
    bool plain = stream == &reader->plain;
    if (record.type == RECORD_TRACING_DATA) {
        stream->to_skip = cursor_u32(&record.body);
    } else if (record.type == RECORD_AUXTRACE) {
        stream->to_skip = cursor_u64(&record.body);
    } else if (record.type == RECORD_COMPRESSED && plain) {
        unpack(reader, record.body);
    } else if (record.type == RECORD_COMPRESSED2 && plain) {
        uint64_t size = cursor_u64(&record.body);
        unpack(reader, cursor_part(record.body, 0, size));
    } else {
        perfdata_take_record(reader, record);
    }
}

/* Takes the record at the front. If it is not all there, gives the size that is needed to go on. */
static size_t take(struct perfdata *reader, struct perfdata_stream *stream, struct cursor *bytes)
{
    if (bytes->left < RECORD_HEADER_SIZE)
        return RECORD_HEADER_SIZE;
    struct perfdata_record record = {.body = *bytes};
    record.type = cursor_u32(&record.body);
    record.misc = cursor_u16(&record.body);
    size_t size = cursor_u16(&record.body);
    if (size < RECORD_HEADER_SIZE) {
        perfdata_stop(reader, "the record at offset %" PRIu64 " is damaged", reader->plain.offset);
        return 0;
    }
    if (size > bytes->left)
        return size;
    record.body.left = size - RECORD_HEADER_SIZE;
    dispatch(reader, stream, record);
    cursor_skip(bytes, size, 1);
    stream->offset += size;
    return 0;
}

/* Moves bytes to the unfinished record, until it has `wanted` of them or there are no more. */
static void gather(struct perfdata_stream *stream, struct cursor *bytes, size_t wanted)
{
    size_t count = wanted - stream->partial.count;
    count = count < bytes->left ? count : bytes->left;
    vec_reserve(&stream->partial, count);
    cursor_copy(bytes, stream->partial.items + stream->partial.count, count);
    stream->partial.count += count;
}

static void feed(struct perfdata *reader, struct perfdata_stream *stream, struct cursor bytes)
{
    while (!reader->damage) {
        if (stream->partial.count) {
            struct cursor partial = {.at = stream->partial.items,
                                     .left = stream->partial.count,
                                     .swapped = reader->swapped};
            size_t wanted = take(reader, stream, &partial);
            if (!wanted)
                stream->partial.count = 0;
            else if (bytes.left)
                gather(stream, &bytes, wanted);
            else
                return;
        } else if (!bytes.left) {
            return;
        } else if (stream->to_skip) {
            uint64_t count = stream->to_skip < bytes.left ? stream->to_skip : bytes.left;
            cursor_skip(&bytes, count, 1);
            stream->to_skip -= count;
            stream->offset += count;
        } else {
            size_t wanted = take(reader, stream, &bytes);
            if (wanted)
                gather(stream, &bytes, wanted);
        }
    }
}

bool perfdata_feed(struct perfdata *reader, const void *bytes, size_t size)
{
    feed(reader, &reader->plain,
         (struct cursor){.at = bytes, .left = size, .swapped = reader->swapped});
    return !reader->damage;
}

void perfdata_end_stream(struct perfdata *reader)
{
    if (reader->plain.partial.count || reader->unpacked.partial.count)
        perfdata_stop(reader, "it is cut off inside the record at offset %" PRIu64,
                      reader->plain.offset);
    ZSTD_freeDStream(reader->zstd);
    free(reader->zstd_output);
    reader->zstd = NULL;
    reader->zstd_output = NULL;
}
