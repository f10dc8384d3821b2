#include "runtime/python/code.h"

#include <stdlib.h>

#include "base/index.h"
#include "base/memory.h"
#include "runtime/python/lines.h"

enum {
    MAX_CHARACTERS = 1024,
    MAX_TABLE_BYTES = 1 << 20,
    MAX_KEPT_BYTES = 2 << 20, /* past this, all copies are dropped */
    STRING_IS_COMPACT = 8,    /* bits of a string's state, from those of its character size */
    STRING_IS_ASCII = 16
};

enum part {
    PART_NAME,
    PART_FILE,
    PART_LINES,
    PARTS
};

/* The contents of a string or a bytes object, as they were first and as they are now. */
struct contents {
    uint64_t address;
    size_t size;
    uint8_t *first, *now;
};

/* What must be unchanged in the code object itself. */
struct identity {
    uint64_t type, parts[PARTS], first_line, units, version;
};

struct entry {
    struct python_code code; /* with no name if it could not be read */
    pid_t pid;
    uint64_t address, round;
    struct identity identity;
    struct contents parts[PARTS];
    unsigned compared;   /* how many of the parts were read again in this round */
    uint32_t unit, line; /* the last that was looked up */
    uint8_t object[PYTHON_OBJECT_BYTES];
};

struct python_codes {
    struct python_layout layout;
    VEC(struct entry *) entries;
    struct index index;
    size_t kept_bytes;
    uint64_t round;
    VEC(struct entry *) in_round;
    VEC(struct memory_range) ranges;
};

/* ---- Reading one object ---- */

static uint64_t length_of(const struct python_layout *layout, const uint8_t *object)
{
    return python_field(layout, object + sizeof(uint64_t), OBJECT_TYPE, 8);
}

static bool read_contents(const struct memory *memory, uint64_t address, size_t size,
                          struct contents *contents)
{
    /* With the NUL that CPython puts after them, which tells a text from a longer one. */
    uint8_t *bytes = xmalloc(2 * ++size);
    *contents = (struct contents){address, size, bytes, bytes + size};
    return memory_read(memory, address, bytes, size);
}

static char *put_utf8(char *out, uint32_t point)
{
    /* In a path, these surrogates stand for the bytes that are not UTF-8. */
    if (point < 0x80 || (point >= 0xdc80 && point <= 0xdcff)) {
        *out++ = (char)point;
        return out;
    }
    unsigned following = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    *out++ = (char)(0xff80U >> following | point >> 6 * following);
    while (following--)
        *out++ = (char)(0x80 | (point >> 6 * following & 0x3f));
    return out;
}

static char *read_string(const struct python_layout *layout, const struct memory *memory,
                         uint64_t address, struct contents *contents)
{
    uint8_t object[PYTHON_OBJECT_BYTES] = {0};
    if (!memory_read(memory, address, object, layout->at[STRING_ASCII]))
        return NULL;
    uint64_t state = python_field(layout, object, STRING_STATE, 4) >> layout->kind_shift;
    size_t width = state & 7, length = length_of(layout, object);
    if (!(state & STRING_IS_COMPACT) || (width != 1 && width != 2 && width != 4) ||
        length > INT32_MAX)
        return NULL;
    length = length < MAX_CHARACTERS ? length : MAX_CHARACTERS;
    address += layout->at[state & STRING_IS_ASCII ? STRING_ASCII : STRING_WIDE];
    if (!read_contents(memory, address, length * width, contents))
        return NULL;
    char *text = xmalloc(4 * length + 1), *end = text;
    for (size_t i = 0; i < length; i++) {
        uint32_t point = 0;
        memcpy(&point, contents->first + i * width, width);
        end = put_utf8(end, point);
    }
    *end = '\0';
    return text;
}

static bool read_bytes(const struct python_layout *layout, const struct memory *memory,
                       uint64_t address, struct contents *contents)
{
    uint8_t object[PYTHON_OBJECT_BYTES] = {0};
    return memory_read(memory, address, object, layout->at[BYTES_DATA]) &&
           length_of(layout, object) <= MAX_TABLE_BYTES &&
           read_contents(memory, address + layout->at[BYTES_DATA], length_of(layout, object),
                         contents);
}

static struct identity identity_of(const struct python_layout *layout, const uint8_t *object)
{
    return (struct identity){
        .type = python_field(layout, object, OBJECT_TYPE, 8),
        .parts = {python_field(layout, object, CODE_NAME, 8),
                  python_field(layout, object, CODE_FILE, 8),
                  python_field(layout, object, CODE_LINES, 8)},
        .first_line = python_field(layout, object, CODE_FIRST_LINE, 4),
        .units = layout->at[CODE_BYTECODES] ? length_of(layout, object) : 0,
        .version = layout->at[CODE_VERSION] ? python_field(layout, object, CODE_VERSION, 4) : 0};
}

static void clear_entry(struct entry *entry)
{
    free(entry->code.name);
    free(entry->code.file);
    entry->code = (struct python_code){0};
    for (int part = 0; part < PARTS; part++)
        free(entry->parts[part].first);
    memset(entry->parts, 0, sizeof entry->parts);
}

static void fill_entry(struct python_codes *codes, const struct memory *memory, struct entry *entry)
{
    const struct python_layout *layout = &codes->layout;
    const uint64_t *addresses = entry->identity.parts;
    struct python_code *code = &entry->code;
    clear_entry(entry);
    if (entry->identity.type != layout->code_type)
        return;
    code->file = read_string(layout, memory, addresses[PART_FILE], &entry->parts[PART_FILE]);
    if (code->file)
        code->name = read_string(layout, memory, addresses[PART_NAME], &entry->parts[PART_NAME]);
    code->first_line = (uint32_t)entry->identity.first_line;
    code->units = entry->identity.units;
    entry->unit = UINT32_MAX;
    entry->line = 0;
    /* A stack of huge tables must not hold the thread, or our memory, without bound. */
    if (codes->kept_bytes > 4 * (size_t)MAX_KEPT_BYTES ||
        !read_bytes(layout, memory, addresses[PART_LINES], &entry->parts[PART_LINES]))
        entry->parts[PART_LINES].size = 0;
    for (int part = 0; part < PARTS; part++)
        codes->kept_bytes += 2 * entry->parts[part].size;
}

/* ---- The copies ---- */

struct python_codes *python_codes_new(const struct python_layout *layout)
{
    struct python_codes *codes = xcalloc(1, sizeof *codes);
    codes->layout = *layout;
    return codes;
}

static void drop_entries(struct python_codes *codes)
{
    for (size_t i = 0; i < codes->entries.count; i++) {
        clear_entry(codes->entries.items[i]);
        free(codes->entries.items[i]);
    }
    codes->entries.count = codes->kept_bytes = 0;
    index_free(&codes->index);
}

void python_codes_free(struct python_codes *codes)
{
    drop_entries(codes);
    free(codes->entries.items);
    free(codes->in_round.items);
    free(codes->ranges.items);
    free(codes);
}

static struct entry *entry_at(struct python_codes *codes, pid_t pid, uint64_t address)
{
    uint64_t hash = hash_word((uint64_t)pid, address);
    struct index_probe probe = index_probe(&codes->index, hash);
    for (uint32_t id; index_next(&probe, &id);)
        if (codes->entries.items[id]->address == address && codes->entries.items[id]->pid == pid)
            return codes->entries.items[id];
    struct entry *entry = xcalloc(1, sizeof *entry);
    entry->pid = pid;
    entry->address = address;
    index_add(&codes->index, hash, (uint32_t)codes->entries.count);
    *vec_push(&codes->entries) = entry;
    codes->kept_bytes += sizeof *entry;
    return entry;
}

/* A new object often gets the very addresses that a freed one had, for itself and for its parts.
 * So unless it has a serial number, its texts are compared too. Each range costs time while the
 * thread waits, and so only the innermost function is compared whole. */
static void plan_reads(struct python_codes *codes, struct entry *entry, bool innermost)
{
    size_t size = python_extent(&codes->layout, OBJECT_TYPE, CODE_VERSION);
    *vec_push(&codes->ranges) = (struct memory_range){entry->address, entry->object, size};
    entry->compared = innermost ? PARTS : entry->identity.version ? 0 : PART_LINES;
    for (unsigned i = 0; i < entry->compared; i++) {
        const struct contents *part = &entry->parts[i];
        if (part->size)
            *vec_push(&codes->ranges) = (struct memory_range){part->address, part->now, part->size};
    }
}

static void refresh_entry(struct python_codes *codes, const struct memory *memory,
                          struct entry *entry)
{
    struct identity now = identity_of(&codes->layout, entry->object);
    bool same = entry->code.name && memcmp(&now, &entry->identity, sizeof now) == 0;
    for (unsigned i = 0; same && i < entry->compared; i++) {
        const struct contents *part = &entry->parts[i];
        same = !part->size || memcmp(part->first, part->now, part->size) == 0;
    }
    entry->identity = now;
    if (!same)
        fill_entry(codes, memory, entry);
    entry->code.mark = 0;
    if (codes->layout.at[CODE_COPIES])
        entry->code.copies = python_field(&codes->layout, entry->object, CODE_COPIES, 8);
}

void python_codes_find(struct python_codes *codes, const struct memory *memory,
                       const uint64_t *addresses, size_t count, struct python_code **found)
{
    if (codes->kept_bytes > MAX_KEPT_BYTES)
        drop_entries(codes);
    codes->round++;
    codes->in_round.count = codes->ranges.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct entry *entry = entry_at(codes, memory->pid, addresses[i]);
        found[i] = &entry->code;
        if (entry->round == codes->round)
            continue;
        entry->round = codes->round;
        *vec_push(&codes->in_round) = entry;
        plan_reads(codes, entry, i == 0);
    }
    memory_gather(memory, codes->ranges.items, codes->ranges.count);
    for (size_t i = 0; i < codes->in_round.count; i++)
        refresh_entry(codes, memory, codes->in_round.items[i]);
    for (size_t i = 0; i < count; i++)
        if (!found[i]->name)
            found[i] = NULL;
}

uint32_t python_code_line(const struct python_codes *codes, struct python_code *code, uint32_t unit)
{
    struct entry *entry = (struct entry *)code;
    const struct contents *table = &entry->parts[PART_LINES];
    if (entry->unit != unit && table->size) {
        entry->unit = unit;
        entry->line =
            python_line(codes->layout.minor, table->first, table->size - 1, code->first_line, unit);
    }
    return entry->line;
}
