/* Encodes protocol buffers (https://protobuf.dev/programming-guides/encoding/). */
#ifndef TOOL_BASE_PROTOBUF_H
#define TOOL_BASE_PROTOBUF_H

#include <stddef.h>
#include <stdint.h>

#include "base/memory.h"

/* Zero is empty; free(bytes.items) releases it. */
struct protobuf {
    VEC(uint8_t) bytes;
};

/* A number with no key, for the inside of a packed field. */
void protobuf_varint(struct protobuf *message, uint64_t number);

/* Zero is left out, since it is every field's default. */
void protobuf_number(struct protobuf *message, uint32_t field, uint64_t number);

void protobuf_string(struct protobuf *message, uint32_t field, const char *text);

/* A nested message or packed field holds what is written from its begin to its end. */
size_t protobuf_begin(struct protobuf *message, uint32_t field);
void protobuf_end(struct protobuf *message, size_t begun);

#endif
