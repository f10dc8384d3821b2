/* All pieces are in one list, in which those of a function follow its first entry. */
#include "core/pieces.h"

#include <errno.h>

struct jscope_piece {
    struct jscope_record *record;
    struct jscope_piece *first; /* itself, for a function's first entry */
    struct jscope_piece *next, **link;
};

static struct jscope_piece *pieces_find(const struct jscope_pieces *pieces,
                                        const struct jscope_record *record)
{
    return jscope_map_get(&pieces->by_record, (uintptr_t)record);
}

void jscope_pieces_free(struct jscope_pieces *pieces)
{
    while (pieces->newest)
        jscope_pieces_replace(pieces, pieces->newest->record, NULL);
    jscope_map_free(&pieces->by_record);
}

struct jscope_record *jscope_pieces_first(const struct jscope_pieces *pieces,
                                          struct jscope_record *record)
{
    const struct jscope_piece *piece = pieces_find(pieces, record);
    return piece ? piece->first->record : record;
}

static struct jscope_piece *pieces_add(struct jscope_pieces *pieces, struct jscope_piece *first,
                                       struct jscope_record *record)
{
    struct jscope_piece *piece = NULL, **link = first ? &first->next : &pieces->newest;
    if (jscope_map_reserve(&pieces->by_record) == 0)
        piece = jscope_alloc(pieces->by_record.heap, sizeof *piece);
    if (!piece)
        return NULL;
    *piece = (struct jscope_piece){record, first ? first : piece, *link, link};
    if (piece->next)
        piece->next->link = &piece->next;
    jscope_map_put(&pieces->by_record, (uintptr_t)record, piece);
    return *link = piece;
}

int jscope_pieces_join(struct jscope_pieces *pieces, struct jscope_record *first,
                       struct jscope_record *record)
{
    struct jscope_piece *known = pieces_find(pieces, first);
    if (!known)
        known = pieces_add(pieces, NULL, first);
    return known && pieces_add(pieces, known, record) ? 0 : -ENOMEM;
}

struct jscope_record *jscope_pieces_next(const struct jscope_pieces *pieces,
                                         const struct jscope_record *record)
{
    const struct jscope_piece *piece = pieces_find(pieces, record);
    return piece && piece->next && piece->next->first == piece ? piece->next->record : NULL;
}

void jscope_pieces_replace(struct jscope_pieces *pieces, const struct jscope_record *record,
                           struct jscope_record *moved)
{
    struct jscope_piece *piece = pieces_find(pieces, record);
    if (!piece)
        return;
    jscope_map_remove(&pieces->by_record, (uintptr_t)record);
    if (moved) {
        piece->record = moved;
        jscope_map_put(&pieces->by_record, (uintptr_t)moved, piece);
        return;
    }
    *piece->link = piece->next;
    if (piece->next)
        piece->next->link = piece->link;
    jscope_free(pieces->by_record.heap, piece, sizeof *piece);
}
