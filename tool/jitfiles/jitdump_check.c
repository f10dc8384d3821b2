/* The checks of a dump that only lint pays for. */
#include <elf.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/path.h"
#include "base/utf8.h"
#include "jitfiles/file_names.h"
#include "jitfiles/jitdump_file.h"
#include "model/code_sort.h"

enum {
    EH_HEADER_SIZE = 20,
    MOST_NEIGHBOURS = 64, /* that are tried for an overlap with unwinding tables */
    LAST_MACHINE = 300
};

#define WALL_CLOCK_NANOSECONDS                                                                     \
    UINT64_C(1000000000000000000) /* the year 2001; no uptime is as long */

struct checker {
    struct dump *dump;
    struct code_table *table;
    struct findings *findings;
    struct number_map indexes, contents; /* each to a code's number, plus one */
    struct dump_lines lines;
    struct code_key *by_start; /* all the table's loads */

    const struct code *code; /* the one being checked */
    struct dump_group group;
    struct dump_load load;
};

#define FOUND(checker, kind, offset, ...)                                                          \
    findings_add((checker)->findings, kind, (checker)->dump->input->path, offset, __VA_ARGS__)

static void check_header(struct checker *checker)
{
    const struct dump *dump = checker->dump;
    const struct jscope_jitdump_header *header = &dump->header;
    if (header->size != sizeof *header)
        FOUND(checker, FINDING_HEADER_SIZE, 8, "the header has %" PRIu32 " bytes", header->size);
    if (header->machine == EM_NONE || header->machine > LAST_MACHINE)
        FOUND(checker, FINDING_MACHINE, 12, "the header's machine, %" PRIu32 ", is no ELF machine",
              header->machine);
    if (header->flags & DUMP_COUNTER_TIME)
        FOUND(checker, FINDING_COUNTER_TIME, 32,
              "the header says that its clock is the CPU's counter (ARCH_TIMESTAMP)");
    char *expected = jit_file_name(JIT_FILE_DUMP, header->pid);
    if (dump->real_path && strcmp(path_base_name(dump->real_path), expected) != 0)
        FOUND(checker, FINDING_FILE_NAME, 20, "by the header's pid, the file should be called %s",
              expected);
    free(expected);
}

/* ---- Loads ---- */

static bool is_utf8(const char *text, size_t length)
{
    uint32_t point = 0;
    for (size_t at = 0, step = 0; at < length; at += step)
        if ((step = jscope_utf8_decode(text + at, length - at, &point)) == 0)
            return false;
    return true;
}

static void check_fields(struct checker *checker)
{
    const struct dump_load *load = &checker->load;
    const char *name = checker->code->name;
    size_t at = checker->group.load;
    if (!load->bytes)
        FOUND(checker, FINDING_MISSING_CODE, at, "the load of %s lacks its code", name);
    else if (load->padding)
        FOUND(checker, FINDING_PADDED_LOAD, at, "the load of %s has %zu bytes of padding", name,
              load->padding);
    if (load->length == 0)
        FOUND(checker, FINDING_EMPTY_RANGE, at, "the load of %s has a size of 0", name);
    if (load->vma != load->address)
        FOUND(checker, FINDING_VMA, at, "the vma of %s is not its address", name);
    if (load->pid != checker->dump->header.pid)
        FOUND(checker, FINDING_WRONG_PID, at,
              "the load of %s has pid %" PRIu32 ", and the header %" PRIu32, name, load->pid,
              checker->dump->header.pid);
    if (!is_utf8(load->name, load->name_length))
        FOUND(checker, FINDING_NAME_ENCODING, at, "the name %s is not valid UTF-8", name);
    uint64_t time = dump_u64(checker->dump, at + offsetof(struct jscope_jitdump_prefix, time));
    if (time == 0 || time >= WALL_CLOCK_NANOSECONDS)
        FOUND(checker, FINDING_WRONG_CLOCK, at, "the load of %s has %s", name,
              time ? "a time from the wall clock" : "the time 0");
}

static void check_against_earlier(struct checker *checker)
{
    const struct code *code = checker->code;
    const struct dump_load *load = &checker->load;
    uint64_t earlier = number_map_set(&checker->indexes, load->index, code->index + 1);
    if (earlier)
        FOUND(checker, FINDING_REPEATED_INDEX, checker->group.load,
              "%s has the code_index %" PRIu64 " of %s", code->name, load->index,
              code_table_at(checker->table, earlier - 1)->name);
    /* Our library dumps the true bytes, which annotation needs, whether or not they are equal. */
    if (!load->bytes || load->length == 0 || checker->dump->summary.ours)
        return;
    earlier = number_map_set(&checker->contents, hash_bytes(0, load->bytes, load->length),
                             code->index + 1);
    const char *other = earlier ? code_table_at(checker->table, earlier - 1)->name : code->name;
    if (strcmp(other, code->name) != 0)
        FOUND(checker, FINDING_EQUAL_CODE, checker->group.load, "%s has the same bytes as %s",
              code->name, other);
}

/* ---- Lines and notes ---- */

static void check_entries(struct checker *checker, uint64_t bias)
{
    const struct dump_lines *lines = &checker->lines;
    const char *name = checker->code->name;
    size_t at = checker->group.lines;
    bool unsorted = false, outside = false, junk = false, ended = false;
    for (size_t i = 0; i < lines->entries.count; i++) {
        const struct dump_line *entry = &lines->entries.items[i];
        uint64_t offset = entry->address - bias - checker->load.address;
        unsorted |= i > 0 && entry->address < entry[-1].address;
        outside |= offset > checker->load.length;
        ended |= offset == checker->load.length;
        junk |= entry->junk;
    }
    if (unsorted)
        FOUND(checker, FINDING_LINES_UNSORTED, at, "the lines of %s are not in order", name);
    if (outside)
        FOUND(checker, FINDING_LINES_OUTSIDE, at, "%s has a line outside its code", name);
    if (!ended)
        FOUND(checker, FINDING_LINES_NO_END, at, "the lines of %s have no closing entry", name);
    if (junk)
        FOUND(checker, FINDING_LINES_JUNK_NAMES, at, "the lines of %s have junk file names", name);
}

static void check_lines(struct checker *checker)
{
    const char *name = checker->code->name;
    size_t at = checker->group.lines;
    if (!dump_parse_lines(checker->dump, &checker->group, &checker->load, &checker->lines)) {
        FOUND(checker, FINDING_LINES_MALFORMED, at, "the lines of %s overrun their record", name);
        return;
    }
    uint64_t bias = dump_line_bias(checker->dump);
    if (bias)
        FOUND(checker, FINDING_LINES_BIAS, at, "the line addresses of %s have a bias of 0x%" PRIx64,
              name, bias);
    if (checker->lines.same_file)
        FOUND(checker, FINDING_LINES_SAME_FILE, at,
              "the lines of %s use the marker FF 00 for a repeated file name", name);
    check_entries(checker, bias);
}

static void check_notes(struct checker *checker)
{
    dump_bytes detail = {0};
    if (!dump_parse_notes(checker->dump, checker->group.notes, checker->load.length, &detail))
        FOUND(checker, FINDING_BAD_EXTENSION, checker->group.notes,
              "the detail record of %s is malformed", checker->code->name);
    free(detail.items);
}

/* ---- Unwinding ---- */

static uint64_t padded_length(const struct code *code)
{
    return (code->length + 7) / 8 * 8;
}

/* Whether the header's pointers lead to the .eh_frame and the code, and the FDE's to the code. */
static bool are_pointers_right(const struct checker *checker, const struct dump_unwinding *found)
{
    static const uint8_t encodings[] = {0x01, 0x1b, 0x03, 0x3b};
    const struct dump *dump = checker->dump;
    int64_t frame_size = (int64_t)(found->size - found->header_size);
    int64_t code_size = (int64_t)padded_length(checker->code);
    size_t frame = (size_t)(found->data - dump->input->data), header = frame + (size_t)frame_size;
    if (found->header_size < EH_HEADER_SIZE || code_size > INT32_MAX || code_size < 0 ||
        memcmp(dump->input->data + header, encodings, sizeof encodings) != 0)
        return false;
    int64_t frame_pointer = (int32_t)dump_u32(dump, header + 4);
    int64_t start = (int32_t)dump_u32(dump, header + 12) + frame_size + code_size;
    int64_t fde = (int32_t)dump_u32(dump, header + 16) + frame_size;
    if (frame_pointer != -(frame_size + 4) || start < 0 || start >= code_size || fde < 0 ||
        fde + 12 > frame_size)
        return false;
    return (int32_t)dump_u32(dump, frame + (size_t)fde + 8) + code_size + fde + 8 == start;
}

static const struct code *find_neighbour(struct checker *checker, uint64_t mapped_size)
{
    const struct code *code = checker->code;
    uint64_t end = code->start + code->length,
             reach = padded_length(code) - code->length + mapped_size;
    size_t count = code_table_load_count(checker->table), low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (checker->by_start[middle].key < end)
            low = middle + 1;
        else
            high = middle;
    }
    uint64_t unloaded = code_table_unloaded(checker->table, code);
    for (size_t i = low; i < count && i < low + MOST_NEIGHBOURS; i++) {
        const struct code *other = code_table_at(checker->table, checker->by_start[i].number);
        if (other->start - end >= reach)
            break;
        if (other != code && other->loaded < unloaded &&
            code->loaded < code_table_unloaded(checker->table, other))
            return other;
    }
    return NULL;
}

static void check_unwinding(struct checker *checker)
{
    const char *name = checker->code->name;
    size_t at = checker->group.unwinding;
    struct dump_unwinding found;
    if (!dump_parse_unwinding(checker->dump, at, &found)) {
        FOUND(checker, FINDING_UNWIND_MALFORMED, at, "the unwinding of %s overruns its record",
              name);
        return;
    }
    /* perf never sees our extension, and V8 sends a lone header for code with no tables. */
    if (dump_u32(checker->dump, at) != JSCOPE_JITDUMP_UNWINDING_INFO ||
        found.size == found.header_size)
        return;
    if (found.header_first)
        FOUND(checker, FINDING_UNWIND_ORDER, at, "the unwinding of %s has its header first", name);
    else if (!are_pointers_right(checker, &found))
        FOUND(checker, FINDING_UNWIND_POINTERS, at,
              "the pointers in the unwinding of %s do not lead to its code", name);
    if (found.mapped_size < found.size)
        FOUND(checker, FINDING_UNWIND_UNMAPPED, at,
              "the unwinding of %s has %" PRIu64 " bytes, and a mapped_size of %" PRIu64, name,
              found.size, found.mapped_size);
    const struct code *other =
        found.mapped_size ? find_neighbour(checker, found.mapped_size) : NULL;
    if (other)
        FOUND(checker, FINDING_UNWIND_OVERLAP, at, "the unwinding tables of %s overlap %s", name,
              other->name);
}

void dump_check(struct dump *dump, struct code_table *table, struct findings *findings)
{
    struct checker checker = {.dump = dump, .table = table, .findings = findings};
    size_t count = code_table_load_count(table);
    checker.by_start = xreallocarray(NULL, count, sizeof *checker.by_start);
    for (size_t i = 0; i < count; i++)
        checker.by_start[i] = (struct code_key){code_table_at(table, i)->start, i};
    code_sort(checker.by_start, count);

    check_header(&checker);
    for (size_t i = 0; i < count; i++) {
        checker.code = code_table_at(table, i);
        if (checker.code->origin != &dump->origin || checker.code->flags & CODE_MOVED)
            continue;
        checker.group = dump_group_of(dump, checker.code);
        if (!dump_load_of(dump, &checker.group, &checker.load))
            continue;
        input_passed(dump->input, checker.group.load);
        check_fields(&checker);
        check_against_earlier(&checker);
        if (checker.group.lines)
            check_lines(&checker);
        if (checker.group.notes)
            check_notes(&checker);
        if (checker.group.unwinding)
            check_unwinding(&checker);
    }
    number_map_free(&checker.indexes);
    number_map_free(&checker.contents);
    free(checker.lines.entries.items);
    free(checker.by_start);
}
