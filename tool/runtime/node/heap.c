#include "runtime/node/heap.h"

#include <stdlib.h>

#include "base/index.h"
#include "base/memory.h"
#include "base/number.h"

enum {
    MAP_TYPE = 12,
    LONGEST_ARRAY = 8 << 20, /* bytes */

    /* The bits of a string's type. */
    STRING_FORM = 7,
    STRING_FLAT = 0,
    STRING_PAIR = 1,
    STRING_EXTERNAL = 2,
    STRING_SLICE = 3,
    STRING_FORWARD = 5,
    STRING_ONE_BYTE = 8,
    STRING_UNCACHED = 16,

    MOST_STRING_PARTS = 1024,
    CHUNK_UNITS = 16 << 10
};

static uint64_t address_of(uint64_t object)
{
    return object & ~(uint64_t)3;
}

bool v8_read(const struct v8_heap *heap, uint64_t object, size_t offset, void *bytes, size_t size)
{
    return v8_is_object(object) &&
           memory_read(heap->memory, address_of(object) + offset, bytes, size);
}

uint64_t v8_field(const struct v8_heap *heap, uint64_t object, size_t offset)
{
    uint64_t word;
    return v8_read(heap, object, offset, &word, sizeof word) ? word : 0;
}

uint32_t v8_map_type(struct v8_heap *heap, uint64_t map)
{
    size_t slot = hash_word(0, map) % COUNT_OF(heap->types);
    if (!v8_is_object(map))
        return V8_NO_TYPE;
    if (heap->types[slot].map != map || heap->types[slot].generation != heap->generation) {
        uint16_t type;
        heap->types[slot].type =
            v8_read(heap, map, MAP_TYPE, &type, sizeof type) ? type : V8_NO_TYPE;
        heap->types[slot].map = map;
        heap->types[slot].generation = heap->generation;
    }
    return heap->types[slot].type;
}

uint32_t v8_type(struct v8_heap *heap, uint64_t object)
{
    return v8_map_type(heap, v8_field(heap, object, 0));
}

bool v8_read_as(struct v8_heap *heap, uint64_t object, uint32_t type, uint64_t *words, size_t count)
{
    return v8_read(heap, object, 0, words, count * sizeof *words) &&
           v8_map_type(heap, words[0]) == type;
}

struct v8_bytes v8_array(const struct v8_heap *heap, uint64_t array, size_t item_size)
{
    uint64_t length = v8_field(heap, array, 8);
    uint64_t size = (length >> 32) * item_size;
    uint8_t *items = (uint32_t)length == 0 && size > 0 && size <= LONGEST_ARRAY
                         ? memory_copy(heap->memory, address_of(array) + V8_ARRAY_HEADER, size)
                         : NULL;
    return (struct v8_bytes){items, items ? size / item_size : 0};
}

uint64_t v8_next_number(struct v8_cursor *cursor)
{
    uint64_t number = 0;
    for (unsigned shift = 0; cursor->at != cursor->end && shift < 64; shift += 7) {
        uint8_t byte = *cursor->at++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    cursor->failed = true;
    return 0;
}

/* ---- Strings ---- */

/* A stretch of a string that is still to be visited. */
struct part {
    uint64_t string;
    size_t from, count;
};

struct string_visit {
    struct v8_heap *heap;
    v8_units_fn *visit;
    void *context;
    VEC(struct part) parts; /* the next is the last */
};

/* In whole groups, which compilers turn into vector instructions. */
static void widen(uint16_t *restrict units, const uint8_t *restrict bytes, size_t count)
{
    const size_t group = 16;
    size_t done = 0;
    for (; done + group <= count; done += group)
        for (size_t i = 0; i < group; i++)
            units[done + i] = bytes[done + i];
    for (; done < count; done++)
        units[done] = bytes[done];
}

static bool visit_characters(const struct string_visit *visit, uint64_t address, uint32_t type,
                             struct part part)
{
    uint16_t units[CHUNK_UNITS];
    uint8_t bytes[CHUNK_UNITS];
    size_t width = type & STRING_ONE_BYTE ? 1 : 2;
    for (size_t done = 0, count; done < part.count; done += count) {
        count = number_min(part.count - done, CHUNK_UNITS);
        if (!memory_read(visit->heap->memory, address + (part.from + done) * width,
                         width == 1 ? (void *)bytes : units, count * width))
            return false;
        if (width == 1)
            widen(units, bytes, count);
        visit->visit(visit->context, units, count);
    }
    return true;
}

static size_t length_of(const struct v8_heap *heap, uint64_t string)
{
    return v8_field(heap, string, 8) >> 32;
}

static void split_pair(struct string_visit *visit, struct part part, const uint64_t halves[2])
{
    size_t length = length_of(visit->heap, halves[0]);
    size_t first = part.from < length ? number_min(length - part.from, part.count) : 0;
    if (first < part.count)
        *vec_push(&visit->parts) =
            (struct part){halves[1], part.from + first - length, part.count - first};
    if (first > 0)
        *vec_push(&visit->parts) = (struct part){halves[0], part.from, first};
}

static bool visit_part(struct string_visit *visit, struct part part)
{
    struct v8_heap *heap = visit->heap;
    uint64_t header[2], fields[2];
    if (!v8_read(heap, part.string, 0, header, sizeof header))
        return false;
    uint32_t type = v8_map_type(heap, header[0]);
    if (!v8_is_string_type(type))
        return false;
    size_t length = header[1] >> 32;
    part.count = number_min(part.count, length - number_min(part.from, length));
    if ((type & STRING_FORM) == STRING_FLAT)
        return visit_characters(visit, address_of(part.string) + sizeof header, type, part);
    if (!v8_read(heap, part.string, sizeof header, fields, sizeof fields))
        return false;
    switch (type & STRING_FORM) {
    case STRING_EXTERNAL: /* fields[0] is a C++ object, which also has the characters' address */
        if (type & STRING_UNCACHED)
            fields[1] = memory_number(heap->memory, fields[0] + 8, 8);
        return visit_characters(visit, fields[1], type, part);
    case STRING_PAIR:
        split_pair(visit, part, fields);
        return true;
    case STRING_SLICE:
        *vec_push(&visit->parts) =
            (struct part){fields[0], part.from + (fields[1] >> 32), part.count};
        return true;
    case STRING_FORWARD:
        *vec_push(&visit->parts) = (struct part){fields[0], part.from, part.count};
        return true;
    default:
        return false;
    }
}

bool v8_visit_string(struct v8_heap *heap, uint64_t string, size_t from, size_t limit,
                     v8_units_fn *visit, void *context)
{
    struct string_visit state = {heap, visit, context, {0}};
    bool whole = visit_part(&state, (struct part){string, from, limit});
    for (size_t parts = 0; whole && state.parts.count > 0; parts++)
        whole =
            parts < MOST_STRING_PARTS && visit_part(&state, state.parts.items[--state.parts.count]);
    free(state.parts.items);
    return whole;
}

struct utf8 {
    VEC(char) text;
    uint32_t high; /* a surrogate that waits for its other half */
};

static void put_code_point(struct utf8 *utf8, uint32_t point)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    if (point == 0 || (point >= 0xd800 && point < 0xe000))
        point = 0xfffd;
    unsigned more = (unsigned)((point >= 0x80) + (point >= 0x800) + (point >= 0x10000));
    *vec_push(&utf8->text) = (char)(leads[more] | point >> 6 * more);
    while (more-- > 0)
        *vec_push(&utf8->text) = (char)(0x80 | (point >> 6 * more & 0x3f));
}

/* Takes the leading ASCII, which is nearly all of a large script, and gives its length. */
static size_t put_ascii(struct utf8 *utf8, const uint16_t *units, size_t count)
{
    vec_reserve(&utf8->text, count);
    char *end = utf8->text.items + utf8->text.count;
    size_t length = 0;
    for (; length < count && units[length] > 0 && units[length] < 0x80; length++)
        end[length] = (char)units[length];
    utf8->text.count += length;
    return length;
}

static void put_units(void *context, const uint16_t *units, size_t count)
{
    struct utf8 *utf8 = context;
    for (size_t i = 0; i < count; i++) {
        if (!utf8->high && (i += put_ascii(utf8, units + i, count - i)) == count)
            break;
        uint32_t point = units[i];
        if (utf8->high && point >> 10 == 0x37)
            point = 0x10000 + ((utf8->high & 0x3ff) << 10 | (point & 0x3ff));
        else if (utf8->high)
            put_code_point(utf8, utf8->high);
        utf8->high = point >> 10 == 0x36 ? point : 0;
        if (!utf8->high)
            put_code_point(utf8, point);
    }
}

char *v8_text(struct v8_heap *heap, uint64_t string, size_t limit)
{
    struct utf8 utf8 = {0};
    if (!v8_visit_string(heap, string, 0, limit, put_units, &utf8)) {
        free(utf8.text.items);
        return NULL;
    }
    if (utf8.high)
        put_code_point(&utf8, utf8.high);
    *vec_push(&utf8.text) = '\0';
    return utf8.text.items;
}
