/* What one piece of code says about itself and about an address in it. */
#include <string.h>

#include "base/memory.h"
#include "format/detail.h"
#include "model/code.h"

const struct code_detail *code_detail(const struct code *code)
{
    if (code->detail)
        return code->detail;
    struct code_detail *detail = xcalloc(1, sizeof *detail);
    detail->record = (struct jitscope_record){
        .size = sizeof detail->record,
        .start = code->start,
        .length = code->length,
        .added = code->loaded,
        .name = code->name,
        .label = code->name,
        .tier = "",
        .file = "",
        .strings = "",
    };
    if (code->origin && code->origin->decode)
        code->origin->decode(code->origin, code, detail);
    ((struct code *)code)->detail = detail; /* a cache, in code that a table allocated */
    return detail;
}

static struct code_frame innermost_frame(const struct jitscope_record *record, uint64_t offset)
{
    const struct jitscope_line *row = jscope_detail_line_at(record, offset);
    if (!row || row->line == 0)
        return (struct code_frame){.file = ""};
    return (struct code_frame){NULL, record->strings + row->file, row->line, row->column, NULL};
}

static const struct jitscope_call *call_of(const struct jitscope_record *record, uint32_t number)
{
    return number > 0 && number <= record->call_count ? &record->calls[number - 1] : NULL;
}

size_t code_frames(const struct code *code, uint64_t address, struct code_frame *frames,
                   size_t capacity)
{
    struct code_frame frame = {.file = ""};
    size_t count = 0;
    if (code->flags & (CODE_HAS_LINES | CODE_HAS_NOTES)) {
        const struct jitscope_record *record = &code_detail(code)->record;
        frame = innermost_frame(record, address - code->start);
        uint32_t number = jscope_detail_call_at(record, address - code->start);
        for (const struct jitscope_call *call; (call = call_of(record, number));) {
            frame.name = record->strings + call->name;
            if (code_detail(code)->defines_callees)
                frame.definition = call_of(record, number + 1);
            if (count + 1 < capacity)
                frames[count++] = frame;
            frame = (struct code_frame){NULL, record->strings + call->file, call->line,
                                        call->column, NULL};
            number = call->parent;
        }
    }
    frames[count] = frame;
    return count + 1;
}
