#include "runtime/node/positions.h"

#include <stdlib.h>

enum {
    LONGEST_BYTECODE = 8 << 20,
    LAST_PREFIX = 3 /* the first opcodes widen the operands of the next; the odd ones doubly */
};

struct v8_position v8_position_unpack(uint32_t offset, uint64_t packed)
{
    bool is_in_cpp = packed & 1;
    int32_t in_script = is_in_cpp ? -1 : (int32_t)(packed >> 1 & 0x3fffffff) - 1;
    return (struct v8_position){offset, in_script, (uint32_t)(packed >> 31 & 0xffff)};
}

static uint64_t unzigzag(uint64_t number)
{
    return number >> 1 ^ (0 - (number & 1));
}

/* Pairs of steps, in the code and in the packed position. Bytecode's table starts at -1, with the
 * position of the function's entry. */
v8_positions v8_positions_read(struct v8_heap *heap, uint64_t table)
{
    struct v8_bytes bytes = v8_array(heap, table, 1);
    struct v8_cursor cursor = v8_cursor_of(bytes);
    v8_positions positions = {0};
    int64_t offset = -1;
    for (uint64_t packed = 0; cursor.at != cursor.end;) {
        uint32_t step = (uint32_t)v8_next_number(&cursor);
        offset += step >> (heap->layout.version.positions_have_flags ? 2 : 1);
        packed += unzigzag(v8_next_number(&cursor));
        if (cursor.failed || offset > INT32_MAX) {
            positions.count = 0;
            break;
        }
        *vec_push(&positions) = v8_position_unpack(offset < 0 ? 0 : (uint32_t)offset, packed);
    }
    free(bytes.items);
    return positions;
}

v8_positions v8_positions_of_bytecode(struct v8_heap *heap, uint64_t bytecode)
{
    return v8_positions_read(heap,
                             v8_field(heap, bytecode, heap->layout.version.bytecode_positions));
}

/* 0 if it is not known. */
static size_t bytecode_size(const struct v8_layout *layout, const uint8_t *bytecode)
{
    bool has_prefix = bytecode[0] <= LAST_PREFIX;
    size_t row = has_prefix ? 1U + (bytecode[0] & 1U) : 0;
    uint8_t opcode = bytecode[has_prefix];
    if (opcode >= layout->bytecode_count)
        return 0;
    return (size_t)has_prefix + layout->bytecode_sizes[row * layout->bytecode_count + opcode];
}

v8_positions v8_positions_of_sparkplug(struct v8_heap *heap, uint64_t bytecode, uint64_t sizes)
{
    v8_positions positions = v8_positions_of_bytecode(heap, bytecode);
    uint64_t length = v8_field(heap, bytecode, 8) >> 32;
    uint8_t *bytes =
        length <= LONGEST_BYTECODE
            ? memory_copy(heap->memory, bytecode - 1 + heap->layout.bytecode_data, length)
            : NULL;
    struct v8_bytes table = v8_array(heap, sizes, 1);
    struct v8_cursor cursor = v8_cursor_of(table);

    uint32_t offset = (uint32_t)v8_next_number(&cursor); /* past the prologue */
    size_t at = 0, next = 0;
    for (size_t size = 1; bytes && at < length && size > 0 && !cursor.failed; at += size) {
        for (; next < positions.count && positions.items[next].offset <= at; next++)
            positions.items[next].offset = next ? offset : 0;
        offset += (uint32_t)v8_next_number(&cursor);
        size = bytecode_size(&heap->layout, bytes + at);
    }
    /* Both must end together, or else they were not in step. */
    bool in_step = bytes && at == length && !cursor.failed && cursor.at == cursor.end;
    positions.count = in_step ? next : 0;
    free(table.items);
    free(bytes);
    return positions;
}

const struct v8_position *v8_position_at(const v8_positions *positions, uint64_t offset)
{
    size_t low = 0, high = positions->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (positions->items[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &positions->items[low - 1] : NULL;
}
