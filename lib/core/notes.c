#include "core/notes.h"

#include <errno.h>

#include "base/sort.h"
#include "base/utf8.h"
#include "core/scope.h"
#include "debuginfo/cfi.h"

_Static_assert(offsetof(struct jitscope, wants) == 0 && offsetof(struct jitscope_notes, wants) == 0,
               "compiled hosts read the first word of each");

const size_t jscope_note_sizes[JSCOPE_NOTES_TABLES] = {
    sizeof(struct jitscope_line), sizeof(struct jitscope_inlined),  sizeof(struct jitscope_ir),
    sizeof(struct jitscope_ir),   sizeof(struct jscope_frame_note), sizeof(struct jitscope_call)};

struct jitscope_notes *jitscope_notes_new(struct jitscope *scope)
{
    struct jitscope_notes *notes =
        JITSCOPE_WITH_NOTES && scope ? jscope_alloc_zeroed(&scope->heap, sizeof *notes) : NULL;
    if (!notes)
        return NULL;
    notes->scope = scope;
    notes->wants = jitscope_wants(scope);
    notes->strings.heap = &scope->heap;
    for (size_t i = 0; i < JSCOPE_NOTES_TABLES; i++)
        notes->tables[i].heap = &scope->heap;
    return notes;
}

void jitscope_notes_free(struct jitscope_notes *notes)
{
    if (!JITSCOPE_WITH_NOTES || !notes)
        return;
    for (size_t i = 0; i < JSCOPE_NOTES_TABLES; i++)
        jscope_buf_free(&notes->tables[i]);
    jscope_buf_free(&notes->strings);
    jscope_free(&notes->scope->heap, notes, sizeof *notes);
}

void jitscope_notes_reset(struct jitscope_notes *notes)
{
    if (!JITSCOPE_WITH_NOTES || !notes)
        return;
    for (size_t i = 0; i < JSCOPE_NOTES_TABLES; i++)
        jscope_buf_clear(&notes->tables[i]);
    jscope_buf_clear(&notes->strings);
    memset(notes->recent_files, 0, sizeof notes->recent_files);
    notes->wants = jitscope_wants(notes->scope);
    memset(notes->ends, 0, sizeof notes->ends);
    notes->unordered = notes->unsorted = 0;
    notes->count = 0;
    notes->error = 0;
}

static void notes_fail(struct jitscope_notes *notes, int error, const char *problem)
{
    if (notes->error == 0) {
        notes->error = error;
        notes->problem = problem;
    }
    notes->wants = 0;
}

static uint32_t notes_text(struct jitscope_notes *notes, const char *text)
{
    if (!text || !*text)
        return 0;
    struct jscope_buf *strings = &notes->strings;
    size_t length = strlen(text);
    if (length > JITSCOPE_MAX_NAME)
        length = jscope_utf8_cut(text, JITSCOPE_MAX_NAME);
    if (strings->size + length >= JITSCOPE_MAX_TEXT) {
        notes_fail(notes, -ENOBUFS, "its notes hold more text than JITSCOPE_MAX_TEXT");
        return 0;
    }
    if (strings->size == 0)
        jscope_buf_put_u8(strings, 0);
    size_t offset = strings->size;
    jscope_buf_put(strings, text, length);
    jscope_buf_put_u8(strings, 0);
    if (strings->error)
        notes_fail(notes, -ENOBUFS, "its notes ran out of memory");
    return strings->error ? 0 : (uint32_t)offset;
}

/* Compares the text, not the pointer: the caller may reuse its buffer. */
static bool notes_is_text(const struct jitscope_notes *notes, uint32_t offset, const char *text)
{
    return offset && strcmp((const char *)notes->strings.data + offset, text) == 0;
}

static uint32_t notes_other_file(struct jitscope_notes *notes, const char *file)
{
    enum {
        NOTES_RECENT = sizeof notes->recent_files / sizeof *notes->recent_files
    };
    uint32_t *recent = notes->recent_files;
    size_t i = 1;
    while (i < NOTES_RECENT - 1 && !notes_is_text(notes, recent[i], file))
        i++;
    uint32_t offset = notes_is_text(notes, recent[i], file) ? recent[i] : notes_text(notes, file);
    memmove(recent + 1, recent, i * sizeof *recent);
    return recent[0] = offset;
}

static inline uint32_t notes_file(struct jitscope_notes *notes, const char *file)
{
    uint32_t last = notes->recent_files[0];
    return !file ? 0 : notes_is_text(notes, last, file) ? last : notes_other_file(notes, file);
}

static inline void notes_add_row(struct jitscope_notes *notes, enum jscope_note_table table,
                                 size_t offset, const void *row, size_t size)
{
    if (offset != (uint32_t)offset) {
        notes_fail(notes, -EBADMSG, "a note's offset is past 4 GiB; give offsets, not addresses");
        return;
    }
    if (notes->count >= JITSCOPE_MAX_NOTES) {
        notes_fail(notes, -ENOBUFS, "it has more notes than JITSCOPE_MAX_NOTES");
        return;
    }
    jscope_buf_put(&notes->tables[table], row, size);
    if (notes->tables[table].error)
        notes_fail(notes, -ENOBUFS, "its notes ran out of memory");
    if (offset < notes->ends[table])
        notes->unordered |= 1u << table;
    if ((uint64_t)offset + 1 < notes->ends[table])
        notes->unsorted |= 1u << table;
    notes->count++;
    notes->ends[table] = (uint64_t)offset + 1;
}

static bool notes_take(const struct jitscope_notes *notes, uint32_t detail)
{
    return JITSCOPE_WITH_NOTES && notes && (notes->wants & detail);
}

static JSCOPE_RARE void notes_add_line(struct jitscope_notes *notes, size_t offset,
                                       const char *file, uint32_t line, uint32_t column)
{
    struct jitscope_line row = {(uint32_t)offset, notes_file(notes, file), line, column};
    notes_add_row(notes, JSCOPE_NOTES_LINES, offset, &row, sizeof row);
}

/* By far the commonest note, so one that is in order and fits takes a short cut. */
void(jitscope_notes_line)(struct jitscope_notes *notes, size_t offset, const char *file,
                          uint32_t line, uint32_t column)
{
    if (!notes_take(notes, JITSCOPE_LINES))
        return;
    struct jscope_buf *rows = &notes->tables[JSCOPE_NOTES_LINES];
    if (offset != (uint32_t)offset || offset < notes->ends[JSCOPE_NOTES_LINES] ||
        notes->count >= JITSCOPE_MAX_NOTES ||
        rows->capacity - rows->size < sizeof(struct jitscope_line)) {
        notes_add_line(notes, offset, file, line, column);
        return;
    }
    struct jitscope_line *row = (void *)(rows->data + rows->size);
    rows->size += sizeof *row;
    notes->count++;
    notes->ends[JSCOPE_NOTES_LINES] = (uint64_t)offset + 1;
    row->offset = (uint32_t)offset;
    row->line = line;
    row->column = column;
    row->file = notes_file(notes, file);
}

static bool notes_know_call(struct jitscope_notes *notes, uint32_t call)
{
    if (call <= notes->tables[JSCOPE_NOTES_CALLS].size / sizeof(struct jitscope_call))
        return true;
    notes_fail(notes, -EBADMSG, "a note names a call that jitscope_notes_call did not return");
    return false;
}

uint32_t jitscope_notes_call(struct jitscope_notes *notes, uint32_t parent, const char *name,
                             const char *file, uint32_t line, uint32_t column)
{
    if (!notes_take(notes, JITSCOPE_LINES) || !notes_know_call(notes, parent))
        return 0;
    struct jitscope_call row = {parent, notes_text(notes, name), 0, line, column};
    row.file = notes_file(notes, file);
    notes_add_row(notes, JSCOPE_NOTES_CALLS, 0, &row, sizeof row);
    return notes->error ? 0 : (uint32_t)(notes->tables[JSCOPE_NOTES_CALLS].size / sizeof row);
}

void jitscope_notes_inlined(struct jitscope_notes *notes, size_t offset, uint32_t call)
{
    struct jitscope_inlined row = {(uint32_t)offset, call};
    if (notes_take(notes, JITSCOPE_LINES) && notes_know_call(notes, call))
        notes_add_row(notes, JSCOPE_NOTES_INLINED, offset, &row, sizeof row);
}

static void notes_add_text(struct jitscope_notes *notes, enum jscope_note_table table,
                           size_t offset, uint32_t opcode, const char *text)
{
    struct jitscope_ir row = {(uint32_t)offset, opcode, notes_text(notes, text)};
    notes_add_row(notes, table, offset, &row, sizeof row);
}

void(jitscope_notes_ir)(struct jitscope_notes *notes, size_t offset, const char *text)
{
    if (notes_take(notes, JITSCOPE_IR))
        notes_add_text(notes, JSCOPE_NOTES_IR, offset, JSCOPE_NO_OPCODE, text);
}

void(jitscope_notes_op)(struct jitscope_notes *notes, size_t offset, uint32_t opcode,
                        const char *operands)
{
    if (notes_take(notes, JITSCOPE_IR))
        notes_add_text(notes, JSCOPE_NOTES_IR, offset, opcode,
                       notes_take(notes, JITSCOPE_OPERANDS) ? operands : NULL);
}

void jitscope_notes_range(struct jitscope_notes *notes, size_t offset, const char *name)
{
    if (JITSCOPE_WITH_NOTES && notes && notes->error == 0)
        notes_add_text(notes, JSCOPE_NOTES_RANGES, offset, JSCOPE_NO_OPCODE, name);
}

static void notes_add_frame(struct jitscope_notes *notes, size_t offset,
                            enum jscope_frame_note_type type, uint32_t reg, int32_t distance)
{
    struct jscope_frame_note row = {(uint32_t)offset, type, reg, distance};
    if (notes_take(notes, JITSCOPE_FRAMES))
        notes_add_row(notes, JSCOPE_NOTES_FRAMES, offset, &row, sizeof row);
}

void jitscope_notes_frame(struct jitscope_notes *notes, size_t offset, uint32_t reg,
                          int32_t distance)
{
    notes_add_frame(notes, offset, JSCOPE_FRAME_ADDRESS, reg, distance);
}

void jitscope_notes_saved(struct jitscope_notes *notes, size_t offset, uint32_t reg,
                          int32_t distance)
{
    notes_add_frame(notes, offset, JSCOPE_FRAME_SAVED, reg, distance);
}

void jitscope_notes_prologue(struct jitscope_notes *notes, size_t offset)
{
    notes_add_frame(notes, offset, JSCOPE_FRAME_PROLOGUE, 0, 0);
}

void jitscope_notes_return(struct jitscope_notes *notes, size_t offset, size_t length)
{
    uint32_t bounded = length == (uint32_t)length ? (uint32_t)length : UINT32_MAX;
    notes_add_frame(notes, offset, JSCOPE_FRAME_RETURN, bounded, 0);
}

/* The size of the sorted rows that lie below an offset. */
static size_t notes_size_below(const struct jscope_buf *rows, size_t size, uint64_t offset)
{
    size_t low = 0, high = rows->size / size;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (jscope_row_offset(rows->data, size, middle) < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low * size;
}

int jscope_notes_between(const struct jitscope_notes *notes, enum jscope_note_table table,
                         uint64_t first, uint64_t end, struct jitscope_part *rows)
{
    const struct jscope_buf *all = &notes->tables[table];
    size_t size = jscope_note_sizes[table], count = all->size / size;
    if (notes->unsorted >> table & 1) {
        struct jitscope_notes *sorted = (struct jitscope_notes *)notes;
        if (jscope_sort(all->heap, all->data, count, size, jscope_row_is_before) != 0)
            return -ENOMEM;
        sorted->unsorted &= ~(1u << table);
        sorted->ends[table] = (uint64_t)jscope_row_offset(all->data, size, count - 1) + 1;
    }
    size_t below = notes_size_below(all, size, first);
    rows->size = notes_size_below(all, size, end) - below;
    rows->data = rows->size ? all->data + below : NULL;
    return 0;
}
