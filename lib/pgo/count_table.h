/* A profile at rest: what a file holds, or a copy of live counts. */
#ifndef JSCOPE_FORMAT_TALLY_H
#define JSCOPE_FORMAT_TALLY_H

#include "pgo/symtab.h"

struct jscope_tally_site {
    struct jscope_seen *list;
    uint32_t length, capacity;
};

struct jscope_tally_function {
    struct jscope_shape shape;
    struct jscope_tally_site *sites;
    uint64_t counters[];
};

struct jscope_tally {
    struct jscope_catalog catalog; /* of jscope_tally_function */
};

void jscope_tally_init(struct jscope_tally *tally, const struct jscope_heap *heap);
void jscope_tally_free(struct jscope_tally *tally); /* leaves it empty, and fit for use */

/* Zeroes the counts, and keeps the names. */
void jscope_tally_zero(struct jscope_tally *tally);

struct jscope_counts jscope_tally_counts(const struct jscope_tally *tally);

/* The function of that name, hash and layout, or NULL. */
struct jscope_tally_function *jscope_tally_find(const struct jscope_tally *tally,
                                                const struct jscope_shape *like);

/* Finds or adds a function. Gives -EEXIST, with the reason, if it has another layout here. */
int jscope_tally_function(struct jscope_tally *tally, const struct jscope_shape *like,
                          struct jscope_tally_function **out, struct jscope_reason *reason);

int jscope_tally_see(struct jscope_tally *tally, struct jscope_tally_site *site,
                     struct jscope_seen seen);

/* Adds the counts of `from`, less those of `less` if that is given. After an error no count has
 * changed. A function of another layout is such an error, or is skipped if `reason` is NULL. */
int jscope_tally_add(struct jscope_tally *tally, const struct jscope_counts *from,
                     const struct jscope_tally *less, struct jscope_reason *reason);

#endif
