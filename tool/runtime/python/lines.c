#include "runtime/python/lines.h"

enum {
    UNIT_BYTES = 2,
    ENTRY_START = 0x80,
    VARINT_MORE = 0x40
};

enum entry_kind {
    SAME_LINE = 10, /* the two kinds after it add one line and two; those before it add none */
    LINE_ONLY = 13,
    LONG_FORM = 14,
    NO_LINE = 15
};

/* 3.9: each pair of bytes steps to the start of the next line's bytecodes, and to that line. */
static int64_t find_in_steps(const uint8_t *table, size_t size, int64_t line, uint64_t offset)
{
    uint64_t start = 0;
    for (size_t at = 0; at + 1 < size && (start += table[at]) <= offset; at += 2)
        line += (int8_t)table[at + 1];
    return line;
}

/* 3.10: each pair has the length of a range of bytecodes, and the step to that range's line. */
static int64_t find_in_ranges(const uint8_t *table, size_t size, int64_t line, uint64_t offset)
{
    uint64_t end = 0;
    for (size_t at = 0; at + 1 < size; at += 2) {
        int8_t step = (int8_t)table[at + 1];
        line += step == INT8_MIN ? 0 : step;
        if ((end += table[at]) > offset)
            return step == INT8_MIN ? 0 : line;
    }
    return 0;
}

/* Six bits to a byte, the lowest first. Bit 0 of the number is its sign. */
static int64_t signed_varint(const uint8_t *bytes, size_t size)
{
    int64_t number = 0;
    for (size_t i = 0; i < size && i < 6; i++) {
        number |= (int64_t)(bytes[i] & (VARINT_MORE - 1)) << 6 * i;
        if (!(bytes[i] & VARINT_MORE))
            break;
    }
    return number & 1 ? -(number >> 1) : number >> 1;
}

/* From 3.11: an entry's first byte has its kind and how many units it covers. Columns follow. */
static int64_t find_in_locations(const uint8_t *table, size_t size, int64_t line, uint32_t unit)
{
    uint64_t end = 0;
    for (size_t at = 0; at < size; at++) {
        if (!(table[at] & ENTRY_START))
            continue;
        int kind = table[at] >> 3 & 15;
        if (kind == LINE_ONLY || kind == LONG_FORM)
            line += signed_varint(table + at + 1, size - at - 1);
        else if (kind > SAME_LINE && kind < LINE_ONLY)
            line += kind - SAME_LINE;
        if ((end += (table[at] & 7U) + 1) > unit)
            return kind == NO_LINE ? 0 : line;
    }
    return 0;
}

uint32_t python_line(int minor, const uint8_t *table, size_t size, uint32_t first_line,
                     uint32_t unit)
{
    uint64_t offset = (uint64_t)unit * UNIT_BYTES;
    int64_t line = minor == 9    ? find_in_steps(table, size, first_line, offset)
                   : minor == 10 ? find_in_ranges(table, size, first_line, offset)
                                 : find_in_locations(table, size, first_line, unit);
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
