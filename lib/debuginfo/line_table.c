#include "debuginfo/line_table.h"

#include "base/sort.h"

enum line_table_opcode {
    LINE_TABLE_EXTENDED = 0,
    LINE_TABLE_COPY = 1,
    LINE_TABLE_ADVANCE_PC = 2,
    LINE_TABLE_ADVANCE_LINE = 3,
    LINE_TABLE_SET_FILE = 4,
    LINE_TABLE_SET_COLUMN = 5,
    LINE_TABLE_SET_PROLOGUE_END = 10,
    LINE_TABLE_END_SEQUENCE = 1, /* extended */
    LINE_TABLE_SET_ADDRESS = 2   /* extended */
};

/* The registers of the reader's state machine; `file` is 0 outside a sequence. */
struct line_table_machine {
    struct jscope_buf *out;
    const struct jscope_line_table *files;
    struct jitscope_line row;
};

static bool line_table_is_before(const void *a, const void *b)
{
    return *(const uint32_t *)a < *(const uint32_t *)b;
}

static void line_table_note_file(struct jscope_line_table *files, uint32_t file, uint32_t *latest)
{
    if (file != *latest && file != 0 && strcmp(files->record->strings + file, files->own) != 0)
        jscope_buf_put_u32(&files->others, file);
    *latest = file;
}

void jscope_line_table_collect_files(struct jscope_line_table *files)
{
    const struct jitscope_record *record = files->record;
    files->own = record->file;
    files->own_line = record->line;
    if (record->line_count && (!*record->file || !record->line)) {
        files->own = record->strings + record->lines[0].file;
        files->own_line = record->lines[0].line;
    }

    uint32_t latest = 0;
    for (uint32_t i = 0; i < record->line_count; i++)
        line_table_note_file(files, record->lines[i].file, &latest);
    for (uint32_t i = 0; i < record->call_count; i++)
        line_table_note_file(files, record->calls[i].file, &latest);

    struct jscope_buf *others = &files->others;
    uint32_t *offsets = (void *)others->data;
    size_t count = others->size / sizeof *offsets, kept = 0;
    if (!others->error)
        others->error =
            jscope_sort(others->heap, offsets, count, sizeof *offsets, line_table_is_before);
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || offsets[i] != offsets[kept - 1])
            offsets[kept++] = offsets[i];
    others->size = kept * sizeof *offsets;
}

uint32_t jscope_line_table_file_number(const struct jscope_line_table *files, uint32_t file)
{
    const uint32_t *offsets = (const void *)files->others.data;
    for (size_t low = 0, high = files->others.size / sizeof *offsets; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (offsets[middle] == file)
            return (uint32_t)middle + JSCOPE_LINE_TABLE_FIRST_FILE + 1;
        if (offsets[middle] < file)
            low = middle + 1;
        else
            high = middle;
    }
    return file ? JSCOPE_LINE_TABLE_FIRST_FILE : 0;
}

/* An empty name would end the table. */
static void line_table_put_file(struct jscope_buf *out, const char *name)
{
    static const uint8_t folder_time_and_size[3];
    jscope_fragment_put_string(out, *name ? name : "<unknown>");
    jscope_buf_put(out, folder_time_and_size, sizeof folder_time_and_size);
}

void jscope_line_table_put_own_file(struct jscope_buf *out, const struct jscope_line_table *files)
{
    line_table_put_file(out, files->own);
}

void jscope_line_table_put_other_files(struct jscope_buf *out,
                                       const struct jscope_line_table *files)
{
    const uint32_t *offsets = (const void *)files->others.data;
    for (size_t i = 0; i < files->others.size / sizeof *offsets; i++)
        line_table_put_file(out, files->record->strings + offsets[i]);
}

void jscope_line_table_put_file_number(struct jscope_buf *out,
                                       const struct jscope_line_table *files, uint32_t number)
{
    if (number == JSCOPE_LINE_TABLE_FIRST_FILE)
        jscope_buf_put_uleb(out, number);
    else
        jscope_fragment_put_link(files->links, out, JSCOPE_FRAGMENT_OTHER_FILES,
                                 number - JSCOPE_LINE_TABLE_FIRST_FILE - 1);
}

static void line_table_put_op(struct jscope_buf *out, uint8_t opcode, uint64_t operand)
{
    jscope_buf_put_u8(out, opcode);
    jscope_buf_put_uleb(out, operand);
}

static void line_table_end(struct line_table_machine *machine, uint32_t offset)
{
    static const uint8_t end[] = {LINE_TABLE_EXTENDED, 1, LINE_TABLE_END_SEQUENCE};
    if (machine->row.file == 0)
        return;
    line_table_put_op(machine->out, LINE_TABLE_ADVANCE_PC, offset - machine->row.offset);
    jscope_buf_put(machine->out, end, sizeof end);
    machine->row.file = 0;
}

/* The row's `file` is a number. Code at an unknown position lies between sequences. */
static void line_table_put_row(struct line_table_machine *machine, struct jitscope_line row)
{
    struct jscope_buf *out = machine->out;
    if (row.file == 0 || row.line == 0) {
        line_table_end(machine, row.offset);
        return;
    }
    if (machine->row.file == 0) {
        const uint8_t set[] = {LINE_TABLE_EXTENDED, 1 + sizeof(uintptr_t), LINE_TABLE_SET_ADDRESS};
        jscope_buf_put(out, set, sizeof set);
        jscope_fragment_put_address(out, machine->files->record->start + row.offset);
        machine->row = (struct jitscope_line){.offset = row.offset, .file = 1, .line = 1};
    }
    if (row.offset != machine->row.offset)
        line_table_put_op(out, LINE_TABLE_ADVANCE_PC, row.offset - machine->row.offset);
    if (row.file != machine->row.file) {
        jscope_buf_put_u8(out, LINE_TABLE_SET_FILE);
        jscope_line_table_put_file_number(out, machine->files, row.file);
    }
    if (row.column != machine->row.column)
        line_table_put_op(out, LINE_TABLE_SET_COLUMN, row.column);
    if (row.line != machine->row.line) {
        jscope_buf_put_u8(out, LINE_TABLE_ADVANCE_LINE);
        jscope_buf_put_sleb(out, (int64_t)row.line - machine->row.line);
    }
    /* Otherwise `break f` goes to the second row, which may be in a loop or never be reached. */
    if (row.offset == 0)
        jscope_buf_put_u8(out, LINE_TABLE_SET_PROLOGUE_END);
    jscope_buf_put_u8(out, LINE_TABLE_COPY);
    machine->row = row;
}

void jscope_line_table_put_lines(struct jscope_buf *out, const struct jscope_line_table *files)
{
    const struct jitscope_record *record = files->record;
    struct line_table_machine machine = {.out = out, .files = files};
    /* `step` passes over a function whose entry has no line. */
    if (*files->own && (record->line_count == 0 || record->lines[0].offset > 0))
        line_table_put_row(&machine, (struct jitscope_line){.file = JSCOPE_LINE_TABLE_FIRST_FILE,
                                                            .line = files->own_line});
    for (uint32_t i = 0; i < record->line_count; i++) {
        struct jitscope_line row = record->lines[i];
        row.file = jscope_line_table_file_number(files, row.file);
        line_table_put_row(&machine, row);
    }
    line_table_end(&machine, (uint32_t)record->length);
}
