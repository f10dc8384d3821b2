#include "format/detail.h"

uint64_t jscope_detail_size(const struct jscope_detail *detail)
{
    return sizeof *detail + (uint64_t)detail->line_count * sizeof(struct jitscope_line) +
           (uint64_t)detail->call_count * sizeof(struct jitscope_call) +
           (uint64_t)detail->inlined_count * sizeof(struct jitscope_inlined) +
           (uint64_t)detail->ir_count * sizeof(struct jitscope_ir) + detail->unwind_size +
           detail->strings_size;
}

void jscope_detail_view(const struct jscope_detail *detail, struct jitscope_record *record)
{
    record->lines = (const void *)(detail + 1);
    record->calls = (const void *)(record->lines + detail->line_count);
    record->inlined = (const void *)(record->calls + detail->call_count);
    record->ir = (const void *)(record->inlined + detail->inlined_count);
    record->unwind = record->ir + detail->ir_count;
    record->strings = (const char *)record->unwind + detail->unwind_size;
    record->kind = detail->kind;
    record->name = record->strings + detail->name;
    record->tier = record->strings + detail->tier;
    record->file = record->strings + detail->file;
    record->line = detail->line;
    record->column = detail->column;
    record->line_count = detail->line_count;
    record->call_count = detail->call_count;
    record->inlined_count = detail->inlined_count;
    record->ir_count = detail->ir_count;
    record->unwind_size = detail->unwind_size;
}

/* Every table with offsets has them in its rows' first word. */
static uint32_t detail_offset(const void *rows, size_t row_size, size_t index)
{
    return *(const uint32_t *)(const void *)((const char *)rows + index * row_size);
}

static bool detail_sorted(const void *rows, size_t row_size, size_t count, uint64_t length)
{
    for (size_t i = 1; i < count; i++)
        if (detail_offset(rows, row_size, i) < detail_offset(rows, row_size, i - 1))
            return false;
    return count == 0 || detail_offset(rows, row_size, count - 1) < length;
}

static bool detail_references_valid(const struct jitscope_record *view, uint32_t strings_size)
{
    for (uint32_t i = 0; i < view->line_count; i++)
        if (view->lines[i].file >= strings_size)
            return false;
    for (uint32_t i = 0; i < view->call_count; i++) {
        const struct jitscope_call *call = &view->calls[i];
        if (call->parent > i || call->name >= strings_size || call->file >= strings_size)
            return false;
    }
    for (uint32_t i = 0; i < view->inlined_count; i++)
        if (view->inlined[i].call > view->call_count)
            return false;
    for (uint32_t i = 0; i < view->ir_count; i++)
        if (view->ir[i].text >= strings_size)
            return false;
    return true;
}

bool jscope_detail_valid(const struct jscope_detail *detail, size_t size, uint64_t length)
{
    if (size < sizeof *detail || detail->size > size || jscope_detail_size(detail) != detail->size)
        return false;
    uint32_t strings_size = detail->strings_size;
    if (detail->name >= strings_size || detail->tier >= strings_size ||
        detail->file >= strings_size)
        return false;
    struct jitscope_record view;
    jscope_detail_view(detail, &view);
    return view.strings[0] == '\0' && view.strings[strings_size - 1] == '\0' &&
           detail_sorted(view.lines, sizeof *view.lines, view.line_count, length) &&
           detail_sorted(view.inlined, sizeof *view.inlined, view.inlined_count, length) &&
           detail_sorted(view.ir, sizeof *view.ir, view.ir_count, length) &&
           detail_references_valid(&view, strings_size);
}

static const void *detail_row_at(const void *rows, size_t row_size, size_t count, uint64_t offset)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (detail_offset(rows, row_size, middle) <= offset)
            low = middle + 1;
        else
            count = middle;
    }
    return low ? (const char *)rows + (low - 1) * row_size : NULL;
}

const struct jitscope_line *jscope_detail_line_at(const struct jitscope_record *record,
                                                  uint64_t offset)
{
    return detail_row_at(record->lines, sizeof *record->lines, record->line_count, offset);
}

const struct jitscope_ir *jscope_detail_ir_at(const struct jitscope_record *record, uint64_t offset)
{
    return detail_row_at(record->ir, sizeof *record->ir, record->ir_count, offset);
}

uint32_t jscope_detail_call_at(const struct jitscope_record *record, uint64_t offset)
{
    const struct jitscope_inlined *row =
        detail_row_at(record->inlined, sizeof *record->inlined, record->inlined_count, offset);
    return row ? row->call : 0;
}
