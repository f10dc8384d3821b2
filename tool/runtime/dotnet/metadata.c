#include "runtime/dotnet/metadata.h"

#include "base/memory.h"

enum {
    WIDE_STRINGS = 0x01,
    WIDE_GUIDS = 0x02,
    WIDE_BLOBS = 0x04,
    HAS_EXTRA_WORD = 0x40,
    MOST_STREAMS = 16
};

/* The columns of each table up to the last that we read, since those before it give its place.
 * A digit is a number of that size. s, g and b index the strings, GUIDs and blobs. A capital
 * letter is a row of one of several tables: see `references`. */
static const char *const schemas[TABLE_COUNT] = {
    [0x00] = "2sggg",     [0x01] = "Rss",  [0x02] = "4ssTFM", [0x03] = "F",
    [0x04] = "2sb",       [0x05] = "M",    [0x06] = "422sbP", [0x07] = "P",
    [0x08] = "22s",       [0x09] = "DT",   [0x0a] = "Qsb",    [0x0b] = "2Cb",
    [0x0c] = "AYb",       [0x0d] = "Lb",   [0x0e] = "2Sb",    [0x0f] = "24D",
    [0x10] = "4F",        [0x11] = "b",    [0x12] = "DE",     [0x13] = "E",
    [0x14] = "2sT",       [0x15] = "DO",   [0x16] = "O",      [0x17] = "2sb",
    [0x18] = "2MH",       [0x19] = "DNN",  [0x1a] = "s",      [0x1b] = "b",
    [0x1c] = "2WsU",      [0x1d] = "4F",   [0x1e] = "44",     [0x1f] = "4",
    [0x20] = "422224bss", [0x21] = "4",    [0x22] = "444",    [0x23] = "22224bssb",
    [0x24] = "4B",        [0x25] = "444B", [0x26] = "4sb",    [0x27] = "44ssI",
    [0x28] = "44sI",      [0x29] = "DD",   [0x30] = "bgbg",   [0x31] = "Xb",
};

/* The low bits of such a column say which table. It has 2 bytes if every table's rows then fit. */
static const struct reference {
    char letter;
    uint8_t tag_bits, count, tables[22];
} references[] = {
    {'B', 0, 1, {0x23}},
    {'D', 0, 1, {0x02}},
    {'E', 0, 1, {0x14}},
    {'F', 0, 1, {0x04}},
    {'M', 0, 1, {0x06}},
    {'O', 0, 1, {0x17}},
    {'P', 0, 1, {0x08}},
    {'U', 0, 1, {0x1a}},
    {'X', 0, 1, {0x30}},
    {'A', 5, 22, {0x06, 0x04, 0x01, 0x02, 0x08, 0x09, 0x0a, 0x00, 0x0e, 0x17, 0x14,
                  0x11, 0x1a, 0x1b, 0x20, 0x23, 0x26, 0x27, 0x28, 0x2a, 0x2c, 0x2b}},
    {'C', 2, 3, {0x04, 0x08, 0x17}},             /* HasConstant */
    {'H', 1, 2, {0x14, 0x17}},                   /* HasSemantics */
    {'I', 2, 3, {0x26, 0x23, 0x27}},             /* Implementation */
    {'L', 1, 2, {0x04, 0x08}},                   /* HasFieldMarshal */
    {'N', 1, 2, {0x06, 0x0a}},                   /* MethodDefOrRef */
    {'Q', 3, 5, {0x02, 0x01, 0x1a, 0x06, 0x1b}}, /* MemberRefParent */
    {'R', 2, 4, {0x00, 0x1a, 0x23, 0x01}},       /* ResolutionScope */
    {'S', 2, 3, {0x02, 0x06, 0x20}},             /* HasDeclSecurity */
    {'T', 2, 3, {0x02, 0x01, 0x1b}},             /* TypeDefOrRef */
    {'W', 1, 2, {0x04, 0x06}},                   /* MemberForwarded */
    {'Y', 3, 2, {0x06, 0x0a}},                   /* CustomAttributeType */
};

static uint8_t column_width(const struct metadata *metadata, uint8_t heaps, char letter)
{
    if (letter == '2' || letter == '4')
        return (uint8_t)(letter - '0');
    bool wide = (letter == 's' && heaps & WIDE_STRINGS) || (letter == 'g' && heaps & WIDE_GUIDS) ||
                (letter == 'b' && heaps & WIDE_BLOBS);
    for (const struct reference *to = references; to < references + COUNT_OF(references); to++)
        for (size_t i = 0; to->letter == letter && i < to->count; i++)
            wide |= metadata->tables[to->tables[i]].count >> (16 - to->tag_bits) != 0;
    return wide ? 4 : 2;
}

static bool find_tables(struct metadata *metadata, struct bytes in)
{
    bytes_take(&in, 6);
    uint8_t heaps = (uint8_t)bytes_u16(&in);
    uint64_t present = bytes_u64(&in);
    bytes_u64(&in);
    for (unsigned table = 0; table < TABLE_COUNT; table++)
        metadata->tables[table].count = present >> table & 1 ? bytes_u32(&in) : 0;
    if (heaps & HAS_EXTRA_WORD)
        bytes_u32(&in);
    for (unsigned table = 0; table < TABLE_COUNT; table++) {
        const char *schema = schemas[table];
        if (!schema && metadata->tables[table].count)
            break;
        unsigned row_size = 0;
        for (size_t i = 0; schema && schema[i]; i++)
            row_size += metadata->tables[table].widths[i] =
                column_width(metadata, heaps, schema[i]);
        metadata->tables[table].row_size = (uint8_t)row_size;
        metadata->tables[table].rows =
            bytes_take(&in, (uint64_t)row_size * metadata->tables[table].count);
    }
    return !in.failed;
}

bool metadata_open(struct metadata *metadata, struct bytes root)
{
    *metadata = (struct metadata){0};
    struct bytes in = root, tables = BYTES_FAILED;
    if (!bytes_accept(&in, "BSJB", 4))
        return false;
    bytes_take(&in, 8);
    bytes_take(&in, (uint64_t)bytes_u32(&in) + 2); /* the version's text, and flags */
    uint16_t count = bytes_u16(&in);
    for (uint16_t i = 0; i < count && i < MOST_STREAMS; i++) {
        uint32_t offset = bytes_u32(&in), size = bytes_u32(&in);
        struct bytes stream = bytes_part(root, offset, size), name = bytes_text(&in);
        bytes_take(&in, 3 - name.size % 4);
        if (bytes_equal(name, "#~", 2))
            tables = stream;
        else if (bytes_equal(name, "#Strings", 8))
            metadata->strings = stream;
        else if (bytes_equal(name, "#Blob", 5))
            metadata->blobs = stream;
        else if (bytes_equal(name, "#Pdb", 4))
            metadata->pdb = stream;
    }
    if (find_tables(metadata, tables))
        return true;
    *metadata = (struct metadata){0};
    return false;
}

uint32_t metadata_value(const struct metadata *metadata, enum metadata_table table, uint32_t row,
                        unsigned column)
{
    const uint8_t *widths = metadata->tables[table].widths;
    uint64_t offset = (uint64_t)(row - 1) * metadata->tables[table].row_size;
    for (unsigned i = 0; i < column; i++)
        offset += widths[i];
    struct bytes in = bytes_from(metadata->tables[table].rows, offset);
    return (uint32_t)bytes_number(&in, widths[column]);
}

uint32_t metadata_search(const struct metadata *metadata, enum metadata_table table,
                         unsigned column, uint32_t value)
{
    uint32_t low = 0, high = metadata->tables[table].count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (metadata_value(metadata, table, middle + 1, column) <= value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct bytes metadata_text(const struct metadata *metadata, uint32_t index)
{
    struct bytes in = bytes_from(metadata->strings, index);
    return bytes_text(&in);
}

struct bytes metadata_blob(const struct metadata *metadata, uint32_t index)
{
    struct bytes in = bytes_from(metadata->blobs, index);
    return bytes_take(&in, metadata_unsigned(&in));
}

static uint32_t take_compressed(struct bytes *in, unsigned *bits)
{
    uint8_t first = bytes_u8(in);
    unsigned more = first < 0x80 ? 0 : first < 0xc0 ? 1 : 3;
    uint32_t value = first & (more == 0 ? 0x7f : more == 1 ? 0x3f : 0x1f);
    *bits = more == 0 ? 7 : more == 1 ? 14 : 29;
    for (; more > 0; more--)
        value = value << 8 | bytes_u8(in);
    return value;
}

uint32_t metadata_unsigned(struct bytes *in)
{
    unsigned bits;
    return take_compressed(in, &bits);
}

/* The sign is rotated into the lowest bit. */
int32_t metadata_signed(struct bytes *in)
{
    unsigned bits;
    uint32_t value = take_compressed(in, &bits);
    return (int32_t)(value >> 1) - (int32_t)((value & 1) << (bits - 1));
}
