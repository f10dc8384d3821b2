#include "format/compiler_event.h"

#include "base/utf8.h"

void jscope_event_put(struct jscope_buf *out, const struct jscope_stored_event *event,
                      const char *const texts[JSCOPE_EVENT_TEXTS])
{
    size_t start = out->size;
    jscope_buf_put(out, event, sizeof *event);
    for (size_t i = 0; i < JSCOPE_EVENT_TEXTS; i++) {
        size_t length = texts[i] ? strlen(texts[i]) : 0;
        if (length > JSCOPE_EVENT_MAX_TEXT)
            length = jscope_utf8_cut(texts[i], JSCOPE_EVENT_MAX_TEXT);
        jscope_buf_put(out, texts[i], length);
        jscope_buf_put_u8(out, 0);
    }
    jscope_buf_put(out, &(uint64_t){0}, (start - out->size) % 8);
    uint32_t size = (uint32_t)(out->size - start);
    jscope_buf_patch(out, start, &size, sizeof size);
}

bool jscope_event_texts(const char *bytes, size_t size, const char *texts[JSCOPE_EVENT_TEXTS])
{
    for (size_t i = 0, at = 0; i < JSCOPE_EVENT_TEXTS; i++) {
        const char *end = memchr(bytes + at, 0, size - at);
        if (!end)
            return false;
        texts[i] = bytes + at;
        at = (size_t)(end - bytes) + 1;
    }
    return true;
}

/* How many of the bytes lie before the ring's end. */
static size_t compiler_event_first_part(size_t offset, size_t size)
{
    return size < JSCOPE_EVENT_RING_BYTES - offset ? size : JSCOPE_EVENT_RING_BYTES - offset;
}

void jscope_event_ring_get(const struct jscope_event_ring *ring, uint64_t position, void *to,
                           size_t size)
{
    size_t offset = (size_t)(position % JSCOPE_EVENT_RING_BYTES);
    size_t first = compiler_event_first_part(offset, size);
    memcpy(to, ring->bytes + offset, first);
    memcpy((char *)to + first, ring->bytes, size - first);
}

void jscope_event_ring_put(struct jscope_event_ring *ring, const struct jscope_stored_event *event)
{
    uint64_t oldest = jscope_word_get(&ring->oldest), written = jscope_word_get(&ring->written);
    while (written + event->size - oldest > JSCOPE_EVENT_RING_BYTES) {
        uint32_t size;
        jscope_event_ring_get(ring, oldest, &size, sizeof size);
        oldest += size;
    }
    jscope_word_set(&ring->oldest, oldest);
    JSCOPE_STORE_FENCE();
    size_t offset = (size_t)(written % JSCOPE_EVENT_RING_BYTES);
    size_t first = compiler_event_first_part(offset, event->size);
    memcpy(ring->bytes + offset, event, first);
    memcpy(ring->bytes, (const char *)event + first, event->size - first);
    jscope_word_set(&ring->written, written + event->size);
}
