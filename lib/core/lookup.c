/* Address to name, with no lock and no allocation. Of libc it uses only string functions, which
 * POSIX counts as safe in a signal handler. */
#include <errno.h>

#include "base/sized.h"
#include "base/utf8.h"
#include "core/scope.h"

static void lookup_add_frame(struct jitscope_hit *hit, const char *name, const char *file,
                             uint32_t line, uint32_t column)
{
    uint32_t index = hit->depth++;
    if (!hit->frames || index >= hit->frame_capacity)
        return;
    struct jitscope_frame *frame = &hit->frames[index];
    frame->line = line;
    frame->column = column;
    bool name_cut = jscope_utf8_copy(frame->name, sizeof frame->name, name);
    if (jscope_utf8_copy_end(frame->file, sizeof frame->file, file) || name_cut)
        hit->flags |= JITSCOPE_HIT_TEXT_CUT;
}

/* For a record that has only a name. */
static void lookup_fill_plain(struct jitscope_hit *hit, const struct jscope_record *record)
{
    const char *name = jscope_record_label(record);
    bool is_cut = record->label_length >= sizeof hit->name;
    size_t length = is_cut ? jscope_utf8_cut(name, sizeof hit->name - 1) : record->label_length;
    hit->flags = is_cut ? JITSCOPE_HIT_NAME_CUT : 0;
    hit->kind = hit->depth = hit->line = hit->column = 0;
    hit->tier[0] = hit->file[0] = hit->name[length] = '\0';
    memcpy(hit->name, name, length);
    if (hit->frames)
        lookup_add_frame(hit, name, "", 0, 0);
    hit->depth = 1;
}

static JSCOPE_APART void lookup_fill(struct jitscope_hit *hit, const struct jscope_record *record,
                                     uint64_t offset)
{
    struct jitscope_record view;
    jscope_record_view(record, &view);
    hit->kind = view.kind;
    hit->flags =
        jscope_utf8_copy(hit->name, sizeof hit->name, view.name) ? JITSCOPE_HIT_NAME_CUT : 0;
    hit->depth = 0;
    const struct jitscope_line *row = jscope_detail_line_at(&view, offset);
    const char *file = row ? view.strings + row->file : view.file;
    uint32_t line = hit->line = row ? row->line : 0;
    uint32_t column = hit->column = row ? row->column : 0;
    jscope_utf8_copy(hit->tier, sizeof hit->tier, view.tier);
    if (jscope_utf8_copy_end(hit->file, sizeof hit->file, file))
        hit->flags |= JITSCOPE_HIT_TEXT_CUT;
    for (uint32_t number = jscope_detail_call_at(&view, offset); number > 0;) {
        const struct jitscope_call *call = &view.calls[number - 1];
        lookup_add_frame(hit, view.strings + call->name, file, line, column);
        file = view.strings + call->file;
        line = call->line;
        column = call->column;
        number = call->parent;
    }
    lookup_add_frame(hit, view.name, file, line, column);
}

int jitscope_lookup(struct jitscope *scope, const void *pc, struct jitscope_hit *hit)
{
    if (!scope)
        return -ENOENT;
    if (!hit || hit->size < sizeof *hit || !jscope_struct_size_is_sane(hit->size))
        return -EINVAL;
    uint64_t address = (uintptr_t)pc;
    unsigned side = jscope_grace_enter(&scope->registry.grace);
    const struct jscope_record *record = jscope_index_peek(&scope->registry.code, address);
    bool found = record && address - record->start < record->length;
    if (found) {
        hit->start = record->start;
        hit->length = record->length;
        if (record->payload_size)
            lookup_fill(hit, record, address - record->start);
        else
            lookup_fill_plain(hit, record);
    }
    jscope_grace_leave(&scope->registry.grace, side);
    return found ? 0 : -ENOENT;
}
