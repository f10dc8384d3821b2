/* V8's objects, read from another process.
 *
 * A value is a word. With bit 0 set it points one byte into an object, and a weak pointer has bit 1
 * set too. Otherwise its top half is a small integer. An object's first word is its map, which has
 * its type. Arrays have their length in word 1, and their items from word 2. */
#ifndef TOOL_RUNTIME_NODE_HEAP_H
#define TOOL_RUNTIME_NODE_HEAP_H

#include "linux/memory.h"
#include "runtime/node/layout.h"

enum {
    V8_NO_TYPE = 0xffff,
    V8_ARRAY_HEADER = 16
};

struct v8_heap {
    const struct memory *memory, *uncached;
    struct v8_layout layout;
    /* What was learnt about an address holds until this changes. See collections.h. */
    uint64_t generation;
    bool just_collected; /* samples may still come from before the objects moved */
    /* For the sample in hand: where its thread's count of collections is, or 0, and what that was
     * when it was taken, or UINT64_MAX if that is not known. */
    uint64_t counter, count;
    struct {
        uint64_t map, generation;
        uint32_t type;
    } types[256];
};

struct v8_bytes {
    uint8_t *items; /* for the caller to free */
    size_t count;
};

static inline bool v8_is_object(uint64_t value)
{
    return (value & 5) == 1 && value >> 16 != 0 && value >> 47 == 0;
}

static inline int32_t v8_integer(uint64_t value)
{
    return (int32_t)(value >> 32);
}

/* Whether old objects may have been freed since the sample in hand was taken. */
static inline bool v8_collected_since_sample(const struct v8_heap *heap)
{
    uint32_t count;
    return heap->counter && memory_read(heap->uncached, heap->counter, &count, sizeof count) &&
           count != heap->count;
}

bool v8_read(const struct v8_heap *heap, uint64_t object, size_t offset, void *bytes, size_t size);

/* 0 if it cannot be read. */
uint64_t v8_field(const struct v8_heap *heap, uint64_t object, size_t offset);

uint32_t v8_map_type(struct v8_heap *heap, uint64_t map);
uint32_t v8_type(struct v8_heap *heap, uint64_t object);

/* Reads an object's first words. False unless it has that type. */
bool v8_read_as(struct v8_heap *heap, uint64_t object, uint32_t type, uint64_t *words,
                size_t count);

/* The items of an array of bytes, or of words. Empty if it is none, or unreasonably long. */
struct v8_bytes v8_array(const struct v8_heap *heap, uint64_t array, size_t item_size);

/* Visits a string's UTF-16 units, up to `limit` from the one at `from`. False if it is no whole
 * string. */
typedef void v8_units_fn(void *context, const uint16_t *units, size_t count);
bool v8_visit_string(struct v8_heap *heap, uint64_t string, size_t from, size_t limit,
                     v8_units_fn *visit, void *context);

/* The first `limit` units of a string as UTF-8, which the caller frees; or NULL. */
char *v8_text(struct v8_heap *heap, uint64_t string, size_t limit);

static inline bool v8_is_string_type(uint32_t type)
{
    return type < 128;
}

/* Reads numbers of seven bits a byte, low bits first. Past the end it gives 0 and sets `failed`. */
struct v8_cursor {
    const uint8_t *at, *end;
    bool failed;
};

static inline struct v8_cursor v8_cursor_of(struct v8_bytes bytes)
{
    return (struct v8_cursor){bytes.items, bytes.count ? bytes.items + bytes.count : bytes.items,
                              false};
}

uint64_t v8_next_number(struct v8_cursor *cursor);

#endif
