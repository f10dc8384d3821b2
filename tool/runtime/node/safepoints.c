#include "runtime/node/safepoints.h"

#include <stdlib.h>
#include <string.h>

static uint32_t little_endian(const uint8_t *bytes, size_t size)
{
    uint32_t number = 0;
    memcpy(&number, bytes, size);
    return number;
}

/* A row has a return address, its exit's number and address, each plus 1, in Maglev's table one
 * more byte, and the registers in use. The header gives the number of rows and those sizes. */
v8_safepoints v8_safepoints_read(const struct v8_heap *heap, struct range code, bool is_maglev)
{
    v8_safepoints calls = {0};
    uint32_t header[4];
    size_t first = heap->layout.version.major >= 13; /* the frame's size comes before */
    size_t header_size = is_maglev ? sizeof header : (first + 2) * sizeof *header;
    if (!memory_read(heap->memory, code.end, header, header_size))
        return calls;
    uint32_t count = header[first], sizes = header[first + 1];
    size_t registers = sizes >> 1 & 7, pc = sizes >> 4 & 7, exit = sizes >> 7 & 7;
    size_t size = pc + exit + pc + is_maglev + registers;
    if (!(sizes & 1) || pc > 4 || exit > 4 || count > code.end - code.start)
        return calls;
    uint8_t *rows = memory_copy(heap->memory, code.end + header_size, count * size);
    for (size_t i = 0; rows && i < count; i++) {
        const uint8_t *row = rows + i * size;
        uint32_t call_end = little_endian(row, pc), number = little_endian(row + pc, exit);
        uint32_t exit_start = little_endian(row + pc + exit, pc) - 1;
        if (number > 0 && call_end > 0 && call_end < code.end - code.start)
            *vec_push(&calls) = (struct v8_safepoint){call_end, exit_start, number - 1};
    }
    free(rows);
    return calls;
}
