/* A compiler event as one block with no pointers, which is the same in a jitdump and in the ring
 * that outside readers follow. docs/events.md gives both layouts. */
#ifndef JSCOPE_FORMAT_COMPILER_EVENT_H
#define JSCOPE_FORMAT_COMPILER_EVENT_H

#include "base/buf.h"
#include "format/live.h"

#define JSCOPE_EVENT_MAX_TEXT 1023u /* bytes; the rest is cut */
#define JSCOPE_EVENT_MAX_SIZE 8192u
#define JSCOPE_EVENT_RING_BYTES 131072u

enum jscope_event_text {
    JSCOPE_EVENT_NAME,
    JSCOPE_EVENT_TIER,
    JSCOPE_EVENT_FUNCTION_FILE,
    JSCOPE_EVENT_FILE,
    JSCOPE_EVENT_REASON,
    JSCOPE_EVENT_TEXTS
};

/* Then come its texts, each with a NUL, and zeros up to a multiple of 8. Events are the same, for
 * counting, if they are from `kind` on. */
struct jscope_stored_event {
    _Alignas(8) uint32_t size; /* with the texts */
    uint32_t tid;              /* like `time` and `address`, of the last that it stands for */
    uint64_t time, address;
    uint64_t count, duration; /* sums */
    uint32_t kind;            /* an enum jitscope_compiler_event_kind */
    uint32_t line, column;
    uint32_t function_line, function_column; /* where the function is defined */
    uint32_t reserved;
};

/* Stored events, end to end; one may wrap round. Both counts are of bytes, and only grow. The host
 * raises `oldest` before it overwrites an event, and `written` after it has written one. */
struct jscope_event_ring {
    jscope_word oldest, written;
    unsigned char bytes[JSCOPE_EVENT_RING_BYTES];
};

/* Appends the event, whose size it sets, and its texts, of which any may be NULL. */
void jscope_event_put(struct jscope_buf *out, const struct jscope_stored_event *event,
                      const char *const texts[JSCOPE_EVENT_TEXTS]);

/* Finds the texts in the `size` untrusted bytes that follow an event's fields. */
bool jscope_event_texts(const char *bytes, size_t size, const char *texts[JSCOPE_EVENT_TEXTS]);

/* Copies out of a ring's bytes, from a position as `written` counts them. */
void jscope_event_ring_get(const struct jscope_event_ring *ring, uint64_t position, void *to,
                           size_t size);
void jscope_event_ring_put(struct jscope_event_ring *ring, const struct jscope_stored_event *event);

#endif
