/* Reports one piece of a method, with its lines and the calls that were inlined into it. */
#include "collector.h"

struct region *piece_innermost(struct region *piece, uintptr_t address)
{
    struct region *innermost = piece;
    for (struct region *call = piece->inlined; call; call = call->next)
        if (call->caller == innermost && address - call->start < call->length)
            innermost = call;
    return innermost;
}

static uint32_t line_at(const struct region *region, uintptr_t address)
{
    for (uint32_t i = 0; i < region->line_count; i++)
        if (address - region->start < region->lines[i].end)
            return region->lines[i].line;
    return 0;
}

static void note_lines(struct jitscope_notes *notes, struct region *piece,
                       const struct region *region)
{
    uint32_t offset = 0;
    for (uint32_t i = 0; i < region->line_count && offset < region->length; i++) {
        const struct itt_line *row = &region->lines[i];
        uintptr_t address = region->start + offset;
        if (row->end <= offset)
            continue;
        if (piece_innermost(piece, address) == region)
            jitscope_notes_line(notes, address - piece->start, region->file, row->line, 0);
        offset = row->end;
    }
}

/* Where an inlined call begins or ends. */
static void note_edge(struct jitscope_notes *notes, struct region *piece, uintptr_t address)
{
    const struct region *region = piece_innermost(piece, address);
    jitscope_notes_inlined(notes, address - piece->start, region->call);
    jitscope_notes_line(notes, address - piece->start, region->file, line_at(region, address), 0);
}

static void note_piece(struct jitscope_notes *notes, struct region *piece)
{
    for (struct region *call = piece->inlined; call; call = call->next)
        call->call = jitscope_notes_call(notes, call->caller->call, call->name, call->caller->file,
                                         line_at(call->caller, call->start), 0);
    note_lines(notes, piece, piece);
    for (const struct region *call = piece->inlined; call; call = call->next) {
        note_lines(notes, piece, call);
        note_edge(notes, piece, call->start);
        note_edge(notes, piece, call->start + call->length);
    }
}

void piece_report(struct jitscope *scope, struct region *piece)
{
    struct jitscope_notes *notes = NULL;
    if ((piece->line_count || piece->inlined) && (jitscope_wants(scope) & JITSCOPE_LINES))
        notes = jitscope_notes_new(scope);
    if (notes)
        note_piece(notes, piece);
    struct jitscope_code code = {
        .size = sizeof code,
        .flags = JITSCOPE_CODE_UNTRUSTED,
        .start = piece->start,
        .length = piece->length,
        .name = piece->name,
        .file = piece->file,
        .notes = notes,
    };
    jitscope_add_code(scope, &code);
    jitscope_notes_free(notes);
}
