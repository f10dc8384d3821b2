/* Rows of cells, written as an aligned table, TSV or JSON. Cells are escaped for each format.
 *
 *     static const struct table_column columns[] = {{"size", TABLE_RIGHT}, {"name", TABLE_SHRINK}};
 *     struct table *table = table_begin(stdout, format, columns, COUNT_OF(columns));
 *     table_number(table, size);
 *     table_text(table, name);      (a row ends with its last cell)
 *     table_end(table);
 */
#ifndef TOOL_UI_TABLE_H
#define TOOL_UI_TABLE_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* JSON is an array with an object for each row, keyed by the columns' titles. TSV and JSON are
 * streamed; an aligned table is kept until its end. */
enum table_format {
    TABLE_ALIGNED,
    TABLE_TSV,
    TABLE_JSON,
    TABLE_FORMATS
};

/* "table", "tsv" and "json", for args_choice. */
extern const char *const table_format_names[TABLE_FORMATS];

enum {
    TABLE_RIGHT = 1,    /* aligned to the right */
    TABLE_SHRINK = 2,   /* loses its end where a terminal is too narrow */
    TABLE_KEEP_END = 4, /* with TABLE_SHRINK: loses its start instead, as suits a path */
};

struct table_column {
    const char *title;
    unsigned flags;
};

enum table_colour {
    TABLE_PLAIN,
    TABLE_BOLD,
    TABLE_DIM,
    TABLE_RED,
    TABLE_GREEN,
    TABLE_YELLOW,
    TABLE_CYAN
};

struct table;

/* `columns` must last until table_end. */
struct table *table_begin(FILE *out, enum table_format format, const struct table_column *columns,
                          size_t count);

/* Colours the next cell, on a terminal that wants colour. */
void table_colour(struct table *table, enum table_colour colour);

/* Each adds one cell. A NULL text is empty, and null in JSON. */
void table_text(struct table *table, const char *text);
void table_take_text(struct table *table, char *text); /* and frees it */
void table_textf(struct table *table, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void table_number(struct table *table, uint64_t value);
void table_number_or_null(struct table *table, uint64_t value);   /* null for 0 */
void table_real(struct table *table, double value, int decimals); /* null if it is not finite */

/* Writes what is left, and frees the table. */
void table_end(struct table *table);

#endif
