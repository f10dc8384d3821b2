/* Records that hold more than lines: our detail, and the inlined frames of an experimental samply,
 * which are converted to it. */
#include <stdlib.h>

#include "format/detail.h"
#include "jitfiles/jitdump_file.h"

enum {
    EXTENSION_SIZE = sizeof(struct jscope_jitdump_extension),
    SAMPLY_HEADER_SIZE = 48,
    SAMPLY_RANGE_SIZE = 8
};

/* The 32-bit words of one of samply's positions. */
enum {
    POSITION_CALLER,
    POSITION_NAME,
    POSITION_FILE,
    POSITION_LINE = 5,
    POSITION_COLUMN,
    POSITION_WORDS
};

struct samply_record {
    const struct dump *dump;
    size_t ranges, positions, strings, end; /* offsets */
    uint32_t range_count, position_count;
    VEC(uint32_t) texts; /* each string's offset in the detail's strings */
};

static void append(dump_bytes *bytes, const void *data, size_t size)
{
    vec_reserve(bytes, size);
    memcpy(bytes->items + bytes->count, data, size);
    bytes->count += size;
}

/* Everything but the strings at its end is 32-bit words. */
static void copy_detail(const struct dump *dump, const struct dump_record *record,
                        dump_bytes *detail)
{
    size_t body = record->offset + EXTENSION_SIZE;
    if (record->size < EXTENSION_SIZE + sizeof(struct jscope_detail))
        return;
    size_t size = dump_u32(dump, body);
    size_t strings_size = dump_u32(dump, body + offsetof(struct jscope_detail, strings_size));
    if (size > record->size - EXTENSION_SIZE || strings_size > size)
        return;
    append(detail, dump->input->data + body, size);
    for (size_t at = 0; dump->swapped && at + 4 <= size - strings_size; at += 4) {
        uint32_t word = dump_u32(dump, body + at);
        memcpy(detail->items + at, &word, sizeof word);
    }
}

/* ---- samply's ---- */

static uint32_t position_word(const struct samply_record *record, uint32_t position, unsigned word)
{
    return dump_u32(record->dump,
                    record->positions + ((size_t)position * POSITION_WORDS + word) * 4);
}

static uint32_t position_text(const struct samply_record *record, uint32_t position, unsigned word)
{
    uint32_t number = position_word(record, position, word);
    return number < record->texts.count ? record->texts.items[number] : 0;
}

static struct jitscope_line line_of(const struct samply_record *record, uint32_t position)
{
    return (struct jitscope_line){0, position_text(record, position, POSITION_FILE),
                                  position_word(record, position, POSITION_LINE),
                                  position_word(record, position, POSITION_COLUMN)};
}

/* Position n becomes call n + 1, unless it is in the function itself. */
static uint32_t call_of(const struct samply_record *record, uint32_t position)
{
    bool inlined = position_word(record, position, POSITION_CALLER) < record->position_count;
    return inlined ? position + 1 : 0;
}

static bool locate_parts(struct samply_record *record, size_t offset)
{
    if (record->end - offset < SAMPLY_HEADER_SIZE)
        return false;
    uint64_t range_count = dump_u64(record->dump, offset + 24);
    uint64_t position_count = dump_u64(record->dump, offset + 32);
    if (range_count > JITSCOPE_MAX_NOTES || position_count > JITSCOPE_MAX_NOTES)
        return false;
    record->range_count = (uint32_t)range_count;
    record->position_count = (uint32_t)position_count;
    record->ranges = offset + SAMPLY_HEADER_SIZE;
    record->positions = record->ranges + range_count * SAMPLY_RANGE_SIZE;
    record->strings = record->positions + position_count * POSITION_WORDS * 4;
    const char *data = (const char *)record->dump->input->data;
    for (size_t at = record->strings; at < record->end;
         at += strnlen(data + at, record->end - at) + 1)
        *vec_push(&record->texts) = (uint32_t)(at - record->strings + 1);
    return record->strings <= record->end && position_count > 0;
}

static uint32_t position_of_range(const struct samply_record *record, size_t range)
{
    uint32_t position = dump_u32(record->dump, record->ranges + range * SAMPLY_RANGE_SIZE + 4);
    return position < record->position_count ? position : 0;
}

static void append_tables(const struct samply_record *record, dump_bytes *detail)
{
    for (size_t i = 0; i < record->range_count; i++) {
        struct jitscope_line line = line_of(record, position_of_range(record, i));
        line.offset = dump_u32(record->dump, record->ranges + i * SAMPLY_RANGE_SIZE);
        append(detail, &line, sizeof line);
    }
    for (uint32_t i = 0; i < record->position_count; i++) {
        uint32_t caller = position_word(record, i, POSITION_CALLER);
        struct jitscope_call call = {0};
        if (caller < record->position_count) {
            struct jitscope_line site = line_of(record, caller);
            call = (struct jitscope_call){call_of(record, caller),
                                          position_text(record, i, POSITION_NAME), site.file,
                                          site.line, site.column};
        }
        append(detail, &call, sizeof call);
    }
    for (size_t i = 0; i < record->range_count; i++) {
        struct jitscope_inlined row = {
            dump_u32(record->dump, record->ranges + i * SAMPLY_RANGE_SIZE),
            call_of(record, position_of_range(record, i))};
        append(detail, &row, sizeof row);
    }
}

static void convert_samply(const struct dump *dump, const struct dump_record *whole,
                           dump_bytes *detail)
{
    struct samply_record record = {.dump = dump, .end = whole->offset + whole->size};
    if (locate_parts(&record, whole->offset)) {
        struct jscope_detail header = {
            .flags = JSCOPE_DETAIL_LISTING, /* its lines are better than the ordinary table's */
            .line_count = record.range_count,
            .call_count = record.position_count,
            .inlined_count = record.range_count,
            .strings_size = (uint32_t)(record.end - record.strings + 2),
        };
        header.size = (uint32_t)jscope_detail_size(&header);
        append(detail, &header, sizeof header);
        append_tables(&record, detail);
        append(detail, "", 1);
        append(detail, dump->input->data + record.strings, record.end - record.strings);
        append(detail, "", 1);
    }
    free(record.texts.items);
}

bool dump_parse_notes(const struct dump *dump, size_t offset, uint64_t length, dump_bytes *detail)
{
    struct dump_record record;
    if (!dump_record_at(dump, offset, &record))
        return false;
    if (record.id == DUMP_SAMPLY_INLINES)
        convert_samply(dump, &record, detail);
    else
        copy_detail(dump, &record, detail);
    if (!jscope_detail_valid((const void *)detail->items, detail->count, length))
        detail->count = 0;
    return detail->count > 0;
}
