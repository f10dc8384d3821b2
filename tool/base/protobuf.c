#include "base/protobuf.h"

#include <string.h>

enum {
    WIRE_VARINT = 0,
    WIRE_LENGTH = 2,
    MAX_VARINT = 10
};

static size_t encode_varint(uint8_t *out, uint64_t number)
{
    size_t size = 0;
    for (; number >= 0x80; number >>= 7)
        out[size++] = (uint8_t)(number | 0x80);
    out[size++] = (uint8_t)number;
    return size;
}

void protobuf_varint(struct protobuf *message, uint64_t number)
{
    vec_reserve(&message->bytes, MAX_VARINT);
    message->bytes.count += encode_varint(message->bytes.items + message->bytes.count, number);
}

void protobuf_number(struct protobuf *message, uint32_t field, uint64_t number)
{
    if (number == 0)
        return;
    protobuf_varint(message, field << 3 | WIRE_VARINT);
    protobuf_varint(message, number);
}

void protobuf_string(struct protobuf *message, uint32_t field, const char *text)
{
    size_t begun = protobuf_begin(message, field);
    while (*text)
        *vec_push(&message->bytes) = (uint8_t)*text++;
    protobuf_end(message, begun);
}

size_t protobuf_begin(struct protobuf *message, uint32_t field)
{
    protobuf_varint(message, field << 3 | WIRE_LENGTH);
    return message->bytes.count;
}

void protobuf_end(struct protobuf *message, size_t begun)
{
    uint8_t prefix[MAX_VARINT];
    size_t length = message->bytes.count - begun;
    size_t prefix_size = encode_varint(prefix, length);
    vec_reserve(&message->bytes, prefix_size);
    uint8_t *body = message->bytes.items + begun;
    memmove(body + prefix_size, body, length);
    memcpy(body, prefix, prefix_size);
    message->bytes.count += prefix_size;
}
