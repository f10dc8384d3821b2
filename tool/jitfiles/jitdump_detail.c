/* Decodes the records of one piece of code, when it is first asked about. */
#include <stdlib.h>

#include "format/detail.h"
#include "jitfiles/jitdump_file.h"
#include "model/code_sort.h"

enum {
    FARTHEST_EARLY_LINE = 1 << 20,
    CIE_START = 9 /* a length, an id of 0 and a version */
};

typedef VEC(struct jitscope_line) line_rows;

/* A detail that is being put together: the notes' block, which ends with strings, then more. */
struct builder {
    dump_bytes bytes;
    size_t strings; /* where they begin */
    struct name_span last_text;
    uint32_t last_offset;
};

/* ---- Unwinding ---- */

static bool is_cie(const uint8_t *bytes, uint64_t size)
{
    static const uint8_t id[4] = {0};
    return size >= CIE_START && memcmp(bytes + 4, id, sizeof id) == 0 && bytes[8] != 0;
}

bool dump_parse_unwinding(const struct dump *dump, size_t offset, struct dump_unwinding *unwinding)
{
    struct dump_record record;
    if (!dump_record_at(dump, offset, &record))
        return false;
    bool ours = record.id == JSCOPE_JITDUMP_DEBUG_INFO;
    size_t body = ours ? sizeof(struct jscope_jitdump_extension) : DUMP_PREFIX_SIZE;
    size_t data = body + sizeof(struct jscope_jitdump_unwinding);
    if (record.size < data)
        return false;
    *unwinding = (struct dump_unwinding){
        .data = dump->input->data + offset + data,
        .size = dump_u64(dump, offset + body),
        .header_size = dump_u64(dump, offset + body + 8),
        .mapped_size = dump_u64(dump, offset + body + 16),
    };
    if (unwinding->size > record.size - data || unwinding->header_size > unwinding->size)
        return false;
    uint64_t frame_size = unwinding->size - unwinding->header_size;
    unwinding->header_first = !is_cie(unwinding->data, frame_size) &&
                              is_cie(unwinding->data + unwinding->header_size, frame_size);
    return true;
}

static struct code_unwinding locate_unwinding(const struct dump *dump, size_t offset,
                                              const struct code *code)
{
    struct dump_unwinding found;
    if (!dump_parse_unwinding(dump, offset, &found) || found.size == found.header_size)
        return (struct code_unwinding){0};
    size_t size = found.size - found.header_size;
    uint64_t address = code->start + (code->length + 7) / 8 * 8;
    if (found.header_first)
        return (struct code_unwinding){found.data + found.header_size, size,
                                       address + found.header_size, NULL, 0};
    return (struct code_unwinding){found.data, size, address, found.data + size, found.header_size};
}

/* ---- Lines ---- */

static uint32_t add_text(struct builder *builder, struct name_span text)
{
    dump_bytes *bytes = &builder->bytes;
    if (text.length == 0 || bytes->count + text.length > JITSCOPE_MAX_TEXT * (size_t)8)
        return 0;
    if (text.length != builder->last_text.length ||
        (text.text != builder->last_text.text &&
         memcmp(text.text, builder->last_text.text, text.length) != 0)) {
        builder->last_text = text;
        builder->last_offset = (uint32_t)(bytes->count - builder->strings);
        vec_reserve(bytes, text.length + 1);
        memcpy(bytes->items + bytes->count, text.text, text.length);
        bytes->count += text.length;
        *vec_push(bytes) = '\0';
    }
    return builder->last_offset;
}

/* A junk name still has its true length. The first entry is in the function's own file, which its
 * symbol names, and so most likely are the others of that length. */
static struct name_span file_of(const struct dump_lines *lines, const struct dump_line *entry,
                                struct name_span own_file)
{
    if (!entry->junk)
        return (struct name_span){entry->file, entry->file_length};
    bool own = entry->file_length == lines->entries.items[0].file_length ||
               entry->file_length == own_file.length;
    return own ? own_file : (struct name_span){"?", 1};
}

/* Sorts the entries, and keeps those that hold somewhere in the code. One from before its start,
 * as Erlang writes them, holds from there. */
static void convert_lines(const struct dump_lines *lines, uint64_t start, const struct code *code,
                          struct name_span own_file, struct builder *builder, line_rows *rows)
{
    size_t count = lines->entries.count;
    struct code_key *order = xreallocarray(NULL, count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = (struct code_key){lines->entries.items[i].address, i};
    code_sort(order, count);
    for (size_t i = 0; i < count; i++) {
        const struct dump_line *entry = &lines->entries.items[order[i].number];
        uint64_t offset =
            start - entry->address <= FARTHEST_EARLY_LINE ? 0 : entry->address - start;
        if (offset >= code->length || offset > UINT32_MAX)
            continue;
        if (rows->count > 0 && rows->items[rows->count - 1].offset >= offset)
            rows->count--;
        *vec_push(rows) = (struct jitscope_line){(uint32_t)offset,
                                                 add_text(builder, file_of(lines, entry, own_file)),
                                                 entry->line <= INT32_MAX ? entry->line : 0,
                                                 entry->column <= INT32_MAX ? entry->column : 0};
    }
    free(order);
}

/* Gives the reason if the lines are known to be wrong, and so are left out. */
static const char *decode_lines(struct dump *dump, const struct dump_group *group,
                                const struct dump_load *load, const struct code *code,
                                struct builder *builder, line_rows *rows)
{
    struct dump_lines lines = {0};
    struct name_parts parts = {.file = span_of("?")};
    if (dump->split_name)
        dump->split_name(code->name, &parts);
    if (!parts.no_line_reason && dump_parse_lines(dump, group, load, &lines))
        convert_lines(&lines, load->address + dump_line_bias(dump), code, parts.file, builder,
                      rows);
    free(lines.entries.items);
    return parts.no_line_reason;
}

static void decode_tables(struct dump *dump, const struct dump_group *group,
                          const struct dump_load *load, const struct code *code,
                          struct code_detail *detail)
{
    struct builder builder = {0};
    struct jscope_detail notes = {0};
    if (group->notes && dump_parse_notes(dump, group->notes, code->length, &builder.bytes)) {
        memcpy(&notes, builder.bytes.items, sizeof notes);
        builder.strings = notes.size - notes.strings_size;
    } else {
        *vec_push(&builder.bytes) = '\0';
    }
    line_rows rows = {0};
    if (group->lines && !(notes.flags & JSCOPE_DETAIL_LISTING))
        detail->no_line_reason = decode_lines(dump, group, load, code, &builder, &rows);

    size_t rows_at = (builder.bytes.count + 3) / 4 * 4, rows_size = rows.count * sizeof *rows.items;
    char *memory = xreallocarray(builder.bytes.items, rows_at + rows_size, 1);
    detail->memory = memory;
    detail->record.strings = memory;
    if (notes.size)
        jscope_detail_view(detail->memory, &detail->record);
    detail->defines_callees = notes.flags & JSCOPE_DETAIL_CALLEES;
    if (notes.flags & JSCOPE_DETAIL_NO_LINE_REASON && notes.strings_size > 1)
        detail->no_line_reason = detail->record.strings + 1;
    if (rows.count) {
        detail->record.lines = memcpy(memory + rows_at, rows.items, rows_size);
        detail->record.line_count = (uint32_t)rows.count;
    }
    if (!*detail->record.name && !*detail->record.tier && !*detail->record.file)
        detail->record.name = code->name;
    free(rows.items);
}

void dump_decode(struct code_origin *origin, const struct code *code, struct code_detail *detail)
{
    struct dump *dump = (struct dump *)origin;
    struct dump_group group = dump_group_of(dump, code);
    struct dump_load load;
    if (!dump_load_of(dump, &group, &load) || load.length != code->length)
        return;
    detail->bytes = load.bytes;
    if (group.unwinding)
        detail->unwinding = locate_unwinding(dump, group.unwinding, code);
    if (group.notes || group.lines)
        decode_tables(dump, &group, &load, code, detail);
}
