#include "runtime/dotnet/precompiled.h"

#include "base/number.h"
#include "runtime/dotnet/metadata.h"
#include "runtime/dotnet/pe.h"

enum {
    SECTION_FUNCTIONS = 102,
    SECTION_ENTRY_POINTS = 103,
    SECTION_HANDLERS = 104,
    SECTION_DEBUG_INFO = 105,
    SECTION_THUNKS = 106,
    MOST_SECTIONS = 64,
    HANDLER_ROW_SIZE = 8, /* a method's start, and the address of its clauses */
    CLAUSE_SIZE = 24,
    CLAUSE_HANDLER_END = 16,
    MOST_CLAUSES = 4096,
    MOST_ENTRIES = 1 << 18,
    IL_BIAS = 3,
    FIRST_PACKED_VERSION = 16, /* .NET 10 */
    LAST_VERSION = 16
};

struct precompiled_code precompiled_open(const struct input *image, struct bytes header)
{
    struct precompiled_code tables = {.image = image};
    if (!bytes_accept(&header, "RTR", 4))
        return tables;
    tables.version = bytes_u16(&header);
    bytes_take(&header, 6);
    for (uint64_t left = number_min(bytes_u32(&header), MOST_SECTIONS); left > 0; left--) {
        uint32_t type = bytes_u32(&header), address = bytes_u32(&header), size = bytes_u32(&header);
        struct bytes section = bytes_part(pe_bytes_at(image, address), 0, size);
        if (type == SECTION_FUNCTIONS)
            tables.functions = section;
        else if (type == SECTION_HANDLERS)
            tables.handlers = section;
        else if (type == SECTION_DEBUG_INFO) /* its size leaves out what its array points to */
            tables.debug_info = pe_bytes_at(image, address);
        else if (type == SECTION_ENTRY_POINTS)
            tables.entry_points = pe_bytes_at(image, address);
        else if (type == SECTION_THUNKS)
            tables.thunks = (struct range){address, (uint64_t)address + size};
    }
    return tables;
}

/* ---- Functions ---- */

/* The last row that starts at or before an address, and all that follows it. */
static struct bytes find_row(struct bytes table, size_t row_size, uint64_t address)
{
    size_t low = 0, high = table.size / row_size;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (bytes_u32_at(table, middle * row_size) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? bytes_from(table, (low - 1) * row_size) : BYTES_FAILED;
}

/* Funclets follow their method, and only its exception clauses tell that they are its own. */
static struct range method_of(const struct precompiled_code *tables, struct range function)
{
    struct bytes row = find_row(tables->handlers, HANDLER_ROW_SIZE, function.start);
    uint32_t start = bytes_u32(&row), clauses_start = bytes_u32(&row);
    uint32_t clauses_size = bytes_u32_at(row, 4) - clauses_start;
    if (row.failed || clauses_size > MOST_CLAUSES * CLAUSE_SIZE)
        return function;
    struct bytes clauses = pe_bytes_at(tables->image, clauses_start);
    uint64_t end = 0;
    for (uint32_t at = CLAUSE_HANDLER_END; at < clauses_size; at += CLAUSE_SIZE)
        end = number_max(end, (uint64_t)start + bytes_u32_at(clauses, at));
    return function.start < end ? (struct range){start, number_max(end, function.end)} : function;
}

bool precompiled_function(const struct precompiled_code *tables, uint64_t address,
                          struct runtime_function *function)
{
    struct bytes row = find_row(tables->functions, RUNTIME_FUNCTION_SIZE, address);
    uint32_t start = bytes_u32(&row), end = bytes_u32(&row), info = bytes_u32(&row);
    if (address >= end)
        return false;
    *function = (struct runtime_function){start, method_of(tables, (struct range){start, end}),
                                          pe_bytes_at(tables->image, info)};
    return true;
}

/* ---- Sparse arrays ---- */

/* The low one-bits of the first byte count the bytes that follow. */
static uint32_t take_unsigned(struct bytes *in)
{
    unsigned first = bytes_u8(in), more = (unsigned)__builtin_ctz(~first);
    if (more >= 4)
        return bytes_u32(in);
    return (uint32_t)(bytes_number(in, more) << 8 | first) >> (more + 1);
}

/* Each block of 16 elements is a binary tree. A node has a bit for each child that exists, and the
 * distance to the right one; or else it is a leaf, with the number of its only element. */
static struct bytes array_element(struct bytes array, uint64_t index)
{
    uint32_t header = take_unsigned(&array);
    size_t offset_size = header % 4 > 1 ? 4 : header % 4 + 1;
    if (index >= header / 4)
        return BYTES_FAILED;
    struct bytes offset = bytes_from(array, index / 16 * offset_size);
    struct bytes node = bytes_from(array, bytes_number(&offset, offset_size));
    for (unsigned bit = 8; bit > 0; bit /= 2) {
        struct bytes next = node;
        uint32_t value = take_unsigned(&next);
        if (value % 4 == 0)
            return value / 4 == index % 16 ? next : BYTES_FAILED;
        if (!(value & (index & bit ? 2 : 1)))
            return BYTES_FAILED;
        node = index & bit ? bytes_from(node, value / 4) : next;
    }
    return node;
}

/* An element is the number of a function, above one bit of flags or, if that is set, two. */
struct number_map precompiled_tokens(const struct precompiled_code *tables, uint32_t method_count)
{
    struct number_map tokens = {0};
    for (uint32_t row = 1; row <= method_count; row++) {
        struct bytes element = array_element(tables->entry_points, row - 1);
        uint32_t value = take_unsigned(&element);
        uint64_t place = (uint64_t)(value >> (1 + value % 2)) * RUNTIME_FUNCTION_SIZE;
        if (!element.failed)
            number_map_set(&tokens, bytes_u32_at(tables->functions, place),
                           TABLE_METHOD << 24 | row);
    }
    return tokens;
}

/* ---- IL maps ---- */

/* The lowest bits of a byte come first. */
struct bits {
    struct bytes bytes;
    uint64_t pending;
    unsigned count;
};

static uint32_t take_bits(struct bits *in, unsigned count)
{
    for (; in->count < count; in->count += 8)
        in->pending |= (uint64_t)bytes_u8(&in->bytes) << in->count;
    uint32_t value = (uint32_t)(in->pending & ((UINT64_C(1) << count) - 1));
    in->pending >>= count;
    in->count -= count;
    return value;
}

/* Three bits to a nibble, the highest first; the fourth says that more follow. */
static uint32_t take_nibbles(struct bits *in)
{
    uint32_t value = 0, nibble = 8;
    for (unsigned i = 0; nibble & 8 && i < 11; i++) {
        nibble = take_bits(in, 4);
        value = value << 3 | (nibble & 7);
    }
    return value;
}

static il_map read_entries(struct bytes bytes, bool is_packed)
{
    struct bits in = {.bytes = bytes};
    uint32_t count = take_nibbles(&in), native_bits = 0, il_bits = 0, offset = 0;
    if (is_packed) {
        native_bits = take_nibbles(&in) % 32 + 1;
        il_bits = take_nibbles(&in) % 32 + 1;
        in = (struct bits){.bytes = in.bytes};
    }
    il_map map = {0};
    while (map.count < count && count <= MOST_ENTRIES && !in.bytes.failed) {
        if (is_packed)
            take_bits(&in, 2); /* flags, which otherwise come last */
        offset += is_packed ? take_bits(&in, native_bits) : take_nibbles(&in);
        uint32_t il = is_packed ? take_bits(&in, il_bits) : take_nibbles(&in);
        if (!is_packed)
            take_nibbles(&in);
        *vec_push(&map) = (struct il_entry){offset, (int32_t)(il - IL_BIAS)};
    }
    if (in.bytes.failed)
        map.count = 0;
    return map;
}

il_map precompiled_il_map(const struct precompiled_code *tables, uint64_t address)
{
    struct bytes row = find_row(tables->functions, RUNTIME_FUNCTION_SIZE, address);
    if (tables->version > LAST_VERSION || row.failed || bytes_u32_at(row, 0) != address)
        return (il_map){0};
    struct bytes element = array_element(tables->debug_info, (tables->functions.size - row.size) /
                                                                 RUNTIME_FUNCTION_SIZE);
    uint64_t place = tables->debug_info.size - element.size;
    uint32_t back = take_unsigned(&element); /* to an equal one that came earlier */
    struct bits in = {.bytes = back ? bytes_from(tables->debug_info, place - back) : element};
    uint32_t size = take_nibbles(&in);
    take_nibbles(&in); /* the size of the variables' places */
    return read_entries(bytes_take(&in.bytes, size), tables->version >= FIRST_PACKED_VERSION);
}
