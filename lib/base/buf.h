/* A growing byte buffer whose first error sticks, so that an encoder checks once at the end.
 * Start one as {.heap = heap}. Its data is aligned as malloc's is. */
#ifndef JSCOPE_BASE_BUF_H
#define JSCOPE_BASE_BUF_H

#include <stdint.h>
#include <string.h>

#include "base/heap.h"

struct jscope_buf {
    const struct jscope_heap *heap;
    unsigned char *data;
    size_t size, capacity;
    int error;
};

void jscope_buf_free(struct jscope_buf *buf);
void *jscope_buf_grow(struct jscope_buf *buf, size_t size);

/* Appends `size` bytes for the caller to fill. NULL after any error. */
static inline void *jscope_buf_extend(struct jscope_buf *buf, size_t size)
{
    if (size >= buf->capacity - buf->size || buf->error)
        return jscope_buf_grow(buf, size);
    buf->size += size;
    return buf->data + buf->size - size;
}

/* Empties it, and forgets its error. */
static inline void jscope_buf_clear(struct jscope_buf *buf)
{
    buf->size = 0;
    buf->error = 0;
}

static inline void jscope_buf_put(struct jscope_buf *buf, const void *data, size_t size)
{
    void *space = size ? jscope_buf_extend(buf, size) : NULL;
    if (space)
        memcpy(space, data, size);
}

/* Numbers are in this machine's byte order. */
static inline void jscope_buf_put_u8(struct jscope_buf *buf, uint8_t value)
{
    jscope_buf_put(buf, &value, sizeof value);
}

static inline void jscope_buf_put_u16(struct jscope_buf *buf, uint16_t value)
{
    jscope_buf_put(buf, &value, sizeof value);
}

static inline void jscope_buf_put_u32(struct jscope_buf *buf, uint32_t value)
{
    jscope_buf_put(buf, &value, sizeof value);
}

static inline void jscope_buf_put_u64(struct jscope_buf *buf, uint64_t value)
{
    jscope_buf_put(buf, &value, sizeof value);
}

void jscope_buf_put_uleb(struct jscope_buf *buf, uint64_t value);
void jscope_buf_put_sleb(struct jscope_buf *buf, int64_t value);

/* Appends zeros until the size is a multiple of `alignment`. */
void jscope_buf_align(struct jscope_buf *buf, size_t alignment);

/* Overwrites bytes that were put earlier. Does nothing after an error. */
void jscope_buf_patch(struct jscope_buf *buf, size_t offset, const void *data, size_t size);

/* Text, with no NUL after it. */
static inline void jscope_buf_put_text(struct jscope_buf *buf, const char *text)
{
    jscope_buf_put(buf, text, strlen(text));
}

void jscope_buf_put_decimal(struct jscope_buf *buf, uint64_t value);
void jscope_buf_put_hex(struct jscope_buf *buf, uint64_t value);

/* Untrusted text for a file of lines: control characters and invalid UTF-8 become \xNN. */
void jscope_buf_put_escaped(struct jscope_buf *buf, const char *text, size_t length);

#endif
