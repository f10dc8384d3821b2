/* Which entries are further pieces of which function. An entry with no pieces costs nothing. */
#ifndef JSCOPE_CORE_PIECES_H
#define JSCOPE_CORE_PIECES_H

#include "base/map.h"
#include "format/live.h"

struct jscope_pieces {
    struct jscope_map by_record; /* set its heap to start */
    struct jscope_piece *newest;
};

void jscope_pieces_free(struct jscope_pieces *pieces);

/* The first entry of the function that `record` belongs to, which may be the record itself. */
struct jscope_record *jscope_pieces_first(const struct jscope_pieces *pieces,
                                          struct jscope_record *record);

/* Makes a new record a piece of the function that begins with `first`, or gives -ENOMEM. */
int jscope_pieces_join(struct jscope_pieces *pieces, struct jscope_record *first,
                       struct jscope_record *record);

/* A piece that must be removed before the record is, or NULL. */
struct jscope_record *jscope_pieces_next(const struct jscope_pieces *pieces,
                                         const struct jscope_record *record);

/* `moved` takes the record's place, or is NULL if the record has gone. Needs no memory. */
void jscope_pieces_replace(struct jscope_pieces *pieces, const struct jscope_record *record,
                           struct jscope_record *moved);

#endif
