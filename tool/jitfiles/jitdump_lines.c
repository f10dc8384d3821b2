/* Line tables, with the quirks of their writers: junk in file names, and biased addresses. */
#include <elf.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "jitfiles/jitdump_file.h"

enum {
    DEBUG_SIZE = sizeof(struct jscope_jitdump_debug),
    ENTRY_SIZE = sizeof(struct jscope_jitdump_entry),
    ALIGNMENT = 8, /* V8 pads tables to a multiple of this */
    BIAS = 0x40,
    BIAS_32_BIT = 0x34,
    SLACK = 4096,         /* an address this far outside the code may still be meant for it */
    DECIDING_TABLES = 256 /* tables that decide a dump's bias */
};

struct table {
    const struct dump *dump;
    const struct dump_load *load;
    size_t start, end;
    uint64_t count;
};

static bool is_near_code(const struct table *table, uint64_t address)
{
    uint64_t slack = table->load->address < 2 * SLACK ? table->load->address / 2 : SLACK;
    return address - (table->load->address - slack) <= slack + table->load->length + SLACK;
}

static bool is_text(const char *text, size_t length)
{
    for (size_t at = 0, step = 0; at < length; at += step)
        if ((step = jscope_utf8_printable(text + at, length - at)) == 0)
            return false;
    return true;
}

/* The NUL that ends the name at `name`, or NULL. If names may hold NULs of their own, it is the
 * first that the address of another entry follows. */
static const uint8_t *find_name_end(const struct table *table, size_t name, bool past_nuls)
{
    const uint8_t *data = table->dump->input->data, *end = NULL;
    for (size_t at = name; (end = memchr(data + at, 0, table->end - at)) && past_nuls;) {
        at = (size_t)(end - data) + 1;
        if (table->end - at <= ENTRY_SIZE)
            return NULL;
        if (is_near_code(table, dump_u64(table->dump, at)))
            break;
    }
    return end;
}

static void check_name(const struct table *table, struct dump_lines *lines, struct dump_line *entry)
{
    const struct dump_line *previous = entry > lines->entries.items ? entry - 1 : NULL;
    if (entry->file_length == 1 && entry->file[0] == '\xff') {
        lines->same_file = true;
        entry->file = previous ? previous->file : "";
        entry->file_length = previous ? previous->file_length : 0;
        entry->junk = previous && previous->junk;
    } else if (dump_is_v8(table->dump)) {
        entry->junk = !is_text(entry->file, entry->file_length);
    } else {
        entry->junk = memchr(entry->file, 0, entry->file_length);
    }
}

/* Gives the offset after the last entry, or 0 if the entries do not fit. */
static size_t walk_entries(const struct table *table, bool past_nuls, struct dump_lines *lines)
{
    const struct dump *dump = table->dump;
    size_t at = table->start, previous_length = 0;
    lines->entries.count = 0;
    lines->same_file = false;
    for (uint64_t i = 0; i < table->count; i++) {
        if (table->end - at <= ENTRY_SIZE)
            return 0;
        size_t name = at + ENTRY_SIZE, available = table->end - name;
        bool last = i + 1 == table->count;
        const uint8_t *end = find_name_end(table, name, past_nuls && !last);
        if (!end)
            return 0;
        size_t length = (size_t)(end - dump->input->data) - name;
        if (past_nuls && last &&
            available - length > ALIGNMENT) /* nothing follows to show its end */
            length = available - previous_length - 1 < ALIGNMENT ? previous_length : available - 1;

        struct dump_line *entry = vec_push(&lines->entries);
        *entry = (struct dump_line){dump_u64(dump, at),
                                    dump_u32(dump, at + 8),
                                    dump_u32(dump, at + 12),
                                    (const char *)dump->input->data + name,
                                    length,
                                    false};
        check_name(table, lines, entry);
        previous_length = length;
        at = name + length + 1;
    }
    return at;
}

static bool is_padding(const struct table *table, size_t at)
{
    if (table->end - at < ALIGNMENT)
        return true;
    while (at < table->end && table->dump->input->data[at] == 0)
        at++;
    return at == table->end;
}

bool dump_parse_lines(const struct dump *dump, const struct dump_group *group,
                      const struct dump_load *load, struct dump_lines *lines)
{
    struct dump_record record;
    if (!dump_record_at(dump, group->lines, &record) || record.size < DEBUG_SIZE)
        return false;
    struct table table = {
        dump, load, record.offset + DEBUG_SIZE, record.offset + record.size,
        dump_u64(dump, record.offset + offsetof(struct jscope_jitdump_debug, count))};
    size_t end = walk_entries(&table, false, lines);
    if (end && is_padding(&table, end))
        return true;
    return walk_entries(&table, true, lines) || (end && walk_entries(&table, false, lines));
}

/* ---- Bias ---- */

struct evidence {
    size_t tables;
    size_t below;  /* tables with an entry that the bias would put before the code */
    size_t beyond; /* with one that only the bias keeps inside the code */
    size_t start_at_bias, end_at_end;
};

static void weigh(struct evidence *evidence, const struct dump_lines *lines,
                  const struct dump_load *load, uint64_t bias)
{
    int64_t lowest = INT64_MAX, highest = INT64_MIN;
    for (size_t i = 0; i < lines->entries.count; i++) {
        int64_t offset = (int64_t)(lines->entries.items[i].address - load->address);
        lowest = offset < lowest ? offset : lowest;
        highest = offset > highest ? offset : highest;
    }
    evidence->tables++;
    evidence->below += lowest < (int64_t)bias;
    evidence->beyond +=
        (uint64_t)highest > load->length && (uint64_t)highest - bias <= load->length;
    evidence->start_at_bias += lowest == (int64_t)bias;
    evidence->end_at_end += (uint64_t)highest == load->length;
}

/* One table proves little, since code may well have no line for its first 64 bytes. */
uint64_t dump_line_bias(struct dump *dump)
{
    if (dump->bias_known || dump->summary.ours)
        return dump->bias;
    bool narrow = dump->header.machine == EM_386 || dump->header.machine == EM_ARM;
    uint64_t bias = dump_is_v8(dump) && narrow ? BIAS_32_BIT : BIAS;
    struct evidence evidence = {0};
    struct dump_lines lines = {0};
    for (size_t i = 0; i < dump->groups.count && evidence.tables < DECIDING_TABLES; i++) {
        const struct dump_group *group = &dump->groups.items[i];
        struct dump_load load;
        if (group->lines && dump_load_of(dump, group, &load) &&
            dump_parse_lines(dump, group, &load, &lines))
            weigh(&evidence, &lines, &load, bias);
    }
    free(lines.entries.items);
    bool starts_show_it =
        evidence.start_at_bias == evidence.tables && evidence.end_at_end < evidence.tables;
    bool biased = evidence.below == 0 && (dump_is_v8(dump) || evidence.beyond || starts_show_it);
    dump->bias = biased ? bias : 0;
    dump->bias_known = true;
    return dump->bias;
}
