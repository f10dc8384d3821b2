/* PGO counts that no running code updates: those read from a file, or a copy of the live ones. */
#ifndef JSCOPE_PGO_COUNT_TABLE_H
#define JSCOPE_PGO_COUNT_TABLE_H

#include "pgo/symtab.h"

struct jscope_counted_site {
    struct jscope_value_count *list;
    uint32_t length, capacity;
};

struct jscope_counted_function {
    struct jscope_shape shape;
    struct jscope_counted_site *sites;
    uint64_t counters[];
};

struct jscope_count_table {
    struct jscope_symtab symtab; /* of jscope_counted_function */
};

void jscope_count_table_init(struct jscope_count_table *table, const struct jscope_heap *heap);

/* Leaves it empty, and ready for use. */
void jscope_count_table_free(struct jscope_count_table *table);

/* Zeroes the counts, and keeps the names. */
void jscope_count_table_zero(struct jscope_count_table *table);

struct jscope_counts jscope_count_table_counts(const struct jscope_count_table *table);

/* The function of that name, hash and layout, or NULL. */
struct jscope_counted_function *jscope_count_table_find(const struct jscope_count_table *table,
                                                        const struct jscope_shape *like);

/* Finds or adds a function. Gives -EEXIST, with the reason, if it has another layout here. */
int jscope_count_table_get(struct jscope_count_table *table, const struct jscope_shape *like,
                           struct jscope_counted_function **out, struct jscope_reason *reason);

int jscope_count_table_add_value(struct jscope_count_table *table, struct jscope_counted_site *site,
                                 struct jscope_value_count seen);

/* Adds the counts of `from`, minus those of `less` if that is given. After an error no count has
 * changed. A function with other numbers of counters or sites is an error, unless `reason` is NULL:
 * then it is skipped. */
int jscope_count_table_add(struct jscope_count_table *table, const struct jscope_counts *from,
                           const struct jscope_count_table *less, struct jscope_reason *reason);

#endif
