/* HotSpot's streams of packed numbers (unsigned5.hpp), which hold line tables and scopes. */
#ifndef TOOL_RUNTIME_JVM_STREAM_H
#define TOOL_RUNTIME_JVM_STREAM_H

#include "runtime/jvm/layout.h"

struct jvm_stream {
    const uint8_t *next, *end;
    unsigned excluded; /* from JDK 20 on no byte is 0, so each is one higher */
    bool ran_off;
};

static inline struct jvm_stream jvm_stream(const struct jvm *jvm, const uint8_t *bytes, size_t size)
{
    return (struct jvm_stream){bytes, bytes + size, jvm->version >= 20, false};
}

static inline uint8_t jvm_stream_byte(struct jvm_stream *stream)
{
    stream->ran_off |= stream->next == stream->end;
    return stream->ran_off ? 0 : *stream->next++;
}

static inline uint32_t jvm_stream_number(struct jvm_stream *stream)
{
    uint32_t number = 0;
    for (unsigned shift = 0; shift <= 24; shift += 6) {
        uint32_t byte = jvm_stream_byte(stream);
        number += (byte - stream->excluded) << shift;
        if (byte < 192)
            break;
    }
    return number;
}

/* Gives the number in two's complement, ready to be added. */
static inline uint32_t jvm_stream_signed(struct jvm_stream *stream)
{
    uint32_t number = jvm_stream_number(stream);
    return number >> 1 ^ -(number & 1);
}

#endif
