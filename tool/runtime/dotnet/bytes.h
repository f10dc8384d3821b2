/* Reads untrusted bytes in order. A read past the end gives zeros and sets `failed`, which sticks,
 * so a parser checks once at its end. */
#ifndef TOOL_RUNTIME_DOTNET_BYTES_H
#define TOOL_RUNTIME_DOTNET_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct bytes {
    const uint8_t *data;
    size_t size;
    bool failed;
};

#define BYTES_FAILED ((struct bytes){.failed = true})

/* What follows an offset. */
static inline struct bytes bytes_from(struct bytes all, uint64_t offset)
{
    if (all.failed || !all.data || offset > all.size)
        return BYTES_FAILED;
    return (struct bytes){all.data + offset, all.size - offset, false};
}

static inline struct bytes bytes_take(struct bytes *in, uint64_t size)
{
    struct bytes taken = {in->data, size, false};
    *in = bytes_from(*in, size);
    return in->failed ? BYTES_FAILED : taken;
}

static inline struct bytes bytes_part(struct bytes all, uint64_t offset, uint64_t size)
{
    all = bytes_from(all, offset);
    return bytes_take(&all, size);
}

/* Little-endian, of 1 to 8 bytes. */
static inline uint64_t bytes_number(struct bytes *in, size_t size)
{
    struct bytes taken = bytes_take(in, size);
    uint64_t value = 0;
    for (size_t i = taken.size; taken.data && i-- > 0;)
        value = value << 8 | taken.data[i];
    return value;
}

static inline uint8_t bytes_u8(struct bytes *in)
{
    return (uint8_t)bytes_number(in, 1);
}

static inline uint16_t bytes_u16(struct bytes *in)
{
    return (uint16_t)bytes_number(in, 2);
}

static inline uint32_t bytes_u32(struct bytes *in)
{
    return (uint32_t)bytes_number(in, 4);
}

static inline uint64_t bytes_u64(struct bytes *in)
{
    return bytes_number(in, 8);
}

static inline uint32_t bytes_u32_at(struct bytes all, uint64_t offset)
{
    all = bytes_from(all, offset);
    return bytes_u32(&all);
}

/* Takes the given bytes if they come next. */
static inline bool bytes_accept(struct bytes *in, const void *expected, size_t size)
{
    if (in->size < size || !in->data || memcmp(in->data, expected, size) != 0)
        return false;
    bytes_take(in, size);
    return true;
}

/* Takes a text and its NUL, and gives the text alone. */
static inline struct bytes bytes_text(struct bytes *in)
{
    struct bytes text = bytes_take(in, in->data ? strnlen((const char *)in->data, in->size) : 0);
    bytes_take(in, 1);
    return in->failed ? BYTES_FAILED : text;
}

static inline bool bytes_equal(struct bytes bytes, const void *expected, size_t size)
{
    return bytes.size == size && bytes_accept(&bytes, expected, size);
}

#endif
