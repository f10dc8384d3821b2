#include "runtime/dotnet/nettrace.h"

#include <stdlib.h>

enum {
    TAG_NULL = 1,
    TAG_BEGIN = 5,
    TAG_END = 6,
    TRACE_SIZE = 48,
    TRACE_START_TIME = 16,
    LONGEST_TYPE_NAME = 64,
    LARGEST_BLOCK = 16 << 20,
    MOST_TYPES = 1 << 16,
    LONGEST_TEXT = 4096,
    BLOCK_IS_COMPRESSED = 1
};

/* The fields of an event's header that differ from the last one's. */
enum {
    HAS_TYPE = 0x01,
    HAS_SEQUENCE = 0x02,
    HAS_THREAD = 0x04,
    HAS_STACK = 0x08,
    HAS_ACTIVITY = 0x10,
    HAS_RELATED_ACTIVITY = 0x20,
    HAS_SIZE = 0x80
};

static size_t put_utf8(char *text, uint32_t point)
{
    size_t length = point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    for (size_t i = length; --i > 0; point >>= 6)
        text[i] = (char)(0x80 | (point & 0x3f));
    text[0] = (char)(length == 1 ? point : 0xff00U >> length | point);
    return length;
}

char *nettrace_text(struct bytes *in)
{
    char text[LONGEST_TEXT + 4];
    size_t length = 0;
    for (uint32_t point; (point = bytes_u16(in));) {
        struct bytes rest = *in;
        uint32_t low = point >> 10 == 0xd800 >> 10 ? bytes_u16(&rest) : 0;
        if (low >> 10 == 0xdc00 >> 10) {
            point = 0x10000 + ((point & 0x3ff) << 10 | (low & 0x3ff));
            *in = rest;
        }
        if (length < LONGEST_TEXT)
            length += put_utf8(text + length, point);
    }
    text[length] = '\0';
    return xstrdup(text);
}

/* ---- Blocks ---- */

static uint64_t take_varint(struct bytes *in)
{
    uint64_t value = 0, byte = 0x80;
    for (unsigned shift = 0; byte & 0x80 && shift < 64; shift += 7) {
        byte = bytes_u8(in);
        value |= (byte & 0x7f) << shift;
    }
    return value;
}

static void define_type(struct nettrace *stream, struct bytes in)
{
    uint32_t type = bytes_u32(&in);
    char *name = nettrace_text(&in);
    uint64_t provider = strcmp(name, RUNTIME_PROVIDER) == 0             ? PROVIDER_RUNTIME
                        : strcmp(name, RUNTIME_PROVIDER "Rundown") == 0 ? PROVIDER_RUNDOWN
                                                                        : PROVIDER_OTHER;
    free(name);
    if (stream->types.items.count < MOST_TYPES)
        number_map_set(&stream->types, type, provider << 32 | bytes_u32(&in));
}

static bool read_block(struct nettrace *stream, struct bytes block, bool defines_types)
{
    struct bytes header = block, in = bytes_from(block, bytes_u16(&header));
    if (!(bytes_u16(&header) & BLOCK_IS_COMPRESSED))
        return false;
    struct nettrace_event event = {0};
    for (uint64_t type = 0, size = 0; in.size;) {
        uint8_t flags = bytes_u8(&in);
        type = flags & HAS_TYPE ? take_varint(&in) : type;
        for (int i = 0; flags & HAS_SEQUENCE && i < 3; i++)
            take_varint(&in);
        event.thread = flags & HAS_THREAD ? take_varint(&in) : event.thread;
        if (flags & HAS_STACK)
            take_varint(&in);
        event.time += take_varint(&in);
        bytes_take(&in,
                   (flags & HAS_ACTIVITY ? 16U : 0) + (flags & HAS_RELATED_ACTIVITY ? 16U : 0));
        size = flags & HAS_SIZE ? take_varint(&in) : size;
        event.payload = bytes_take(&in, size);

        uint64_t meaning = number_map_get(&stream->types, type);
        event.provider = (enum nettrace_provider)(meaning >> 32);
        event.id = (uint32_t)meaning;
        if (defines_types)
            define_type(stream, event.payload);
        else if (event.provider != PROVIDER_OTHER && !in.failed)
            stream->take(stream->context, &event);
    }
    return !in.failed;
}

/* ---- Objects. Each function fails `in` if more bytes are needed. ---- */

static enum nettrace_state read_start(struct bytes *in)
{
    static const char start[] = "Nettrace\x14\0\0\0!FastSerialization.1";
    bool is_right = bytes_equal(bytes_take(in, sizeof start - 1), start, sizeof start - 1);
    return is_right ? NETTRACE_OPEN : NETTRACE_DAMAGED;
}

static enum nettrace_state read_object(struct nettrace *stream, struct bytes *in)
{
    size_t size_at_start = in->size;
    uint8_t tag = bytes_u8(in);
    if (tag != TAG_BEGIN)
        return tag == TAG_NULL ? NETTRACE_ENDED : NETTRACE_DAMAGED;
    bytes_take(in, 10); /* two tags, and the versions of its type */
    uint32_t length = bytes_u32(in);
    if (length > LONGEST_TYPE_NAME)
        return NETTRACE_DAMAGED;
    struct bytes name = bytes_take(in, length);
    bytes_u8(in);

    bool is_trace = bytes_equal(name, "Trace", 5);
    uint32_t size = is_trace ? TRACE_SIZE : bytes_u32(in);
    if (size > LARGEST_BLOCK)
        return NETTRACE_DAMAGED;
    if (!is_trace)
        bytes_take(in, -(stream->offset + size_at_start - in->size) % 4);
    struct bytes body = bytes_take(in, size);
    if (bytes_u8(in) != TAG_END)
        return NETTRACE_DAMAGED;

    bool defines_types = bytes_equal(name, "MetadataBlock", 13);
    if (is_trace) {
        body = bytes_from(body, TRACE_START_TIME);
        stream->start_time = bytes_u64(&body);
    } else if (defines_types || bytes_equal(name, "EventBlock", 10)) {
        return read_block(stream, body, defines_types) ? NETTRACE_OPEN : NETTRACE_DAMAGED;
    }
    return NETTRACE_OPEN;
}

void nettrace_feed(struct nettrace *stream, const void *data, size_t size)
{
    if (stream->state > NETTRACE_OPEN || size == 0)
        return;
    vec_reserve(&stream->pending, size);
    memcpy(stream->pending.items + stream->pending.count, data, size);
    struct bytes rest = {stream->pending.items, stream->pending.count + size, false};
    while (stream->state <= NETTRACE_OPEN) {
        struct bytes in = rest;
        enum nettrace_state state =
            stream->state == NETTRACE_UNSTARTED ? read_start(&in) : read_object(stream, &in);
        if (in.failed)
            break;
        stream->state = state;
        stream->offset += rest.size - in.size;
        rest = in;
    }
    memmove(stream->pending.items, rest.data, rest.size);
    stream->pending.count = rest.size;
}

void nettrace_free(struct nettrace *stream)
{
    free(stream->pending.items);
    number_map_free(&stream->types);
}
