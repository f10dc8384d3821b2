#include "base/buf.h"

#include <errno.h>

#include "base/utf8.h"

static const char buf_digits[] = "0123456789abcdef";

void jscope_buf_free(struct jscope_buf *buf)
{
    jscope_free(buf->heap, buf->data, buf->capacity);
    *buf = (struct jscope_buf){.heap = buf->heap};
}

void *jscope_buf_grow(struct jscope_buf *buf, size_t size)
{
    if (buf->error)
        return NULL;
    size_t capacity = buf->size + size + buf->capacity + 256;
    unsigned char *data = NULL;
    if (size < SIZE_MAX / 4 && buf->capacity < SIZE_MAX / 4)
        data = jscope_alloc(buf->heap, capacity);
    if (!data) {
        buf->error = -ENOMEM;
        return NULL;
    }
    if (buf->size)
        memcpy(data, buf->data, buf->size);
    jscope_free(buf->heap, buf->data, buf->capacity);
    buf->data = data;
    buf->capacity = capacity;
    buf->size += size;
    return data + buf->size - size;
}

void jscope_buf_put_uleb(struct jscope_buf *buf, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        jscope_buf_put_u8(buf, (uint8_t)(value | 0x80));
    jscope_buf_put_u8(buf, (uint8_t)value);
}

void jscope_buf_put_sleb(struct jscope_buf *buf, int64_t value)
{
    for (; value < -64 || value > 63; value = (value - (value & 0x7f)) / 128)
        jscope_buf_put_u8(buf, (uint8_t)(value | 0x80));
    jscope_buf_put_u8(buf, (uint8_t)(value & 0x7f));
}

void jscope_buf_align(struct jscope_buf *buf, size_t alignment)
{
    while (!buf->error && buf->size % alignment)
        jscope_buf_put_u8(buf, 0);
}

void jscope_buf_patch(struct jscope_buf *buf, size_t offset, const void *data, size_t size)
{
    if (!buf->error)
        memcpy(buf->data + offset, data, size);
}

void jscope_buf_put_decimal(struct jscope_buf *buf, uint64_t value)
{
    char text[20], *first = text + sizeof text;
    do
        *--first = buf_digits[value % 10];
    while (value /= 10);
    jscope_buf_put(buf, first, (size_t)(text + sizeof text - first));
}

void jscope_buf_put_hex(struct jscope_buf *buf, uint64_t value)
{
    size_t count = value >> 32 ? 9 : 1;
    while (count < 16 && value >> (4 * count))
        count++;
    char *text = jscope_buf_extend(buf, count);
    for (; text && count > 0; value >>= 4)
        text[--count] = buf_digits[value & 15];
}

/* Whether all eight bytes lie from 0x20 to 0x7e. */
static bool buf_is_plain_word(const char *text)
{
    const uint64_t ones = 0x0101010101010101u;
    uint64_t word;
    memcpy(&word, text, sizeof word);
    return ((word | (word - 0x20 * ones) | (word + ones)) & 0x80 * ones) == 0;
}

void jscope_buf_put_escaped(struct jscope_buf *buf, const char *text, size_t length)
{
    size_t run = 0;
    for (size_t at = 0; at < length;) {
        size_t left = length - at;
        size_t step =
            left >= 8 && buf_is_plain_word(text + at) ? 8 : jscope_utf8_printable(text + at, left);
        if (step == 0) {
            unsigned char byte = (unsigned char)text[at];
            const char escape[] = {'\\', 'x', buf_digits[byte >> 4], buf_digits[byte & 15]};
            jscope_buf_put(buf, text + run, at - run);
            jscope_buf_put(buf, escape, sizeof escape);
            run = ++at;
        }
        at += step;
    }
    jscope_buf_put(buf, text + run, length - run);
}
