#include "ui/table.h"

#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/terminal.h"
#include "base/text.h"
#include "base/utf8.h"

enum {
    GAP = 2,
    NARROWEST = 12,     /* a shrinking column keeps this much */
    WIDEST_PADDED = 60, /* off a terminal, a longer cell pushes the rest of its own row aside */
};

static const char ellipsis[] = "..";

const char *const table_format_names[TABLE_FORMATS] = {"table", "tsv", "json"};

struct cell {
    char *text; /* escaped */
    size_t width;
    enum table_colour colour;
};

struct table {
    FILE *out;
    enum table_format format;
    const struct table_column *columns;
    size_t column_count, column, rows;
    enum table_colour colour;
    bool coloured;
    VEC(struct cell) cells;
};

/* Steps over one character of escaped text, and gives the columns that it takes. */
static size_t step_character(const char **text)
{
    uint32_t point = (unsigned char)**text;
    size_t length = point < 0x80 ? 1 : jscope_utf8_decode(*text, strnlen(*text, 4), &point);
    *text += length ? length : 1;
    if (point < 0x370)
        return point < 0x300;
    bool wide = (point >= 0x1100 && point < 0x1160) || (point >= 0x2e80 && point < 0xa4d0) ||
                (point >= 0xac00 && point < 0xd7a4) || (point >= 0xff00 && point < 0xff61) ||
                (point >= 0x1f300 && point < 0x40000);
    return wide ? 2 : 1;
}

static void keep_cell(struct table *table, const char *text)
{
    struct cell cell = {text_escape(text), 0, table->colour};
    for (const char *at = cell.text; *at;)
        cell.width += step_character(&at);
    *vec_push(&table->cells) = cell;
    table->colour = TABLE_PLAIN;
}

/* A `literal` is a number, which needs neither quotes nor escapes. */
static void add_cell(struct table *table, const char *text, bool literal)
{
    bool last = table->column + 1 == table->column_count;
    FILE *out = table->out;
    if (table->format == TABLE_ALIGNED) {
        keep_cell(table, text ? text : "");
    } else if (table->format == TABLE_TSV) {
        if (text && literal)
            fputs_unlocked(text, out);
        else if (text)
            text_put_cell(out, text);
        putc_unlocked(last ? '\n' : '\t', out);
    } else {
        fputs(table->column ? ", " : table->rows ? ",\n{" : "\n{", out);
        text_put_json(out, table->columns[table->column].title);
        fputs(": ", out);
        if (text && !literal)
            text_put_json(out, text);
        else
            fputs(text ? text : "null", out);
        if (last)
            putc('}', out);
    }
    table->column = last ? 0 : table->column + 1;
    table->rows += last;
}

struct table *table_begin(FILE *out, enum table_format format, const struct table_column *columns,
                          size_t count)
{
    struct table *table = xmalloc(sizeof *table);
    *table =
        (struct table){.out = out, .format = format, .columns = columns, .column_count = count};
    table->coloured = terminal_has_colour(out);
    if (format == TABLE_JSON) {
        putc('[', out);
        return table;
    }
    for (size_t i = 0; i < count; i++) {
        table_colour(table, TABLE_BOLD);
        table_text(table, columns[i].title);
    }
    return table;
}

void table_colour(struct table *table, enum table_colour colour)
{
    table->colour = colour;
}

void table_text(struct table *table, const char *text)
{
    add_cell(table, text, false);
}

void table_take_text(struct table *table, char *text)
{
    table_text(table, text);
    free(text);
}

void table_textf(struct table *table, const char *format, ...)
{
    va_list arguments;
    char *text = NULL;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    add_cell(table, text, false);
    free(text);
}

void table_number(struct table *table, uint64_t value)
{
    char digits[24], *first = digits + sizeof digits;
    *--first = '\0';
    do
        *--first = (char)('0' + value % 10);
    while (value /= 10);
    add_cell(table, first, true);
}

void table_number_or_null(struct table *table, uint64_t value)
{
    if (value)
        table_number(table, value);
    else
        table_text(table, NULL);
}

void table_real(struct table *table, double value, int decimals)
{
    char *text = isfinite(value) ? xformat("%.*f", decimals, value) : NULL;
    add_cell(table, text, true);
    free(text);
}

/* Narrows the widest of the shrinking columns, in turn, until a row fits. */
static void fit_widths(const struct table *table, size_t *widths, size_t room)
{
    size_t total = GAP * (table->column_count - 1);
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].flags & TABLE_SHRINK && widths[i] > room)
            widths[i] = room;
        total += widths[i];
    }
    for (; total > room; total--) {
        size_t *widest = NULL;
        for (size_t i = 0; i < table->column_count; i++)
            if (table->columns[i].flags & TABLE_SHRINK && (!widest || widths[i] > *widest))
                widest = &widths[i];
        if (!widest || *widest <= NARROWEST)
            return;
        --*widest;
    }
}

/* Writes as much of a cell as fits `width`, and gives the width that it took. */
static size_t put_cut(FILE *out, const struct cell *cell, size_t width, bool keep_end)
{
    size_t room = width > strlen(ellipsis) ? width - strlen(ellipsis) : 0, used = 0;
    const char *at = cell->text;
    if (keep_end) {
        for (used = cell->width; used > room;)
            used -= step_character(&at);
        fprintf(out, "%s%s", ellipsis, at);
    } else {
        for (const char *next = at; *next; at = next) {
            size_t step = step_character(&next);
            if (used + step > room)
                break;
            used += step;
        }
        fprintf(out, "%.*s%s", (int)(at - cell->text), cell->text, ellipsis);
    }
    return used + strlen(ellipsis);
}

static void put_row(const struct table *table, const struct cell *cells, const size_t *widths,
                    bool cut)
{
    static const char *const escapes[] = {"", "1", "2", "31", "32", "33", "36"};
    size_t blanks = 0; /* held back, so that no line ends in spaces */
    for (size_t i = 0; i < table->column_count; i++) {
        const struct cell *cell = &cells[i];
        unsigned flags = table->columns[i].flags;
        size_t spare = widths[i] > cell->width ? widths[i] - cell->width : 0;
        if (flags & TABLE_RIGHT || !*cell->text) {
            blanks += spare;
            spare = 0;
        }
        if (*cell->text) {
            for (; blanks; blanks--)
                putc_unlocked(' ', table->out);
            bool coloured = table->coloured && cell->colour != TABLE_PLAIN;
            if (coloured)
                fprintf(table->out, "\033[%sm", escapes[cell->colour]);
            if (cut && cell->width > widths[i])
                spare = widths[i] - put_cut(table->out, cell, widths[i], flags & TABLE_KEEP_END);
            else
                fputs_unlocked(cell->text, table->out);
            if (coloured)
                fputs("\033[m", table->out);
        }
        blanks += spare + GAP;
    }
    putc_unlocked('\n', table->out);
}

static void put_aligned(const struct table *table)
{
    size_t room = terminal_width(table->out), count = table->column_count;
    size_t *widths = xcalloc(count, sizeof *widths);
    for (size_t row = 0; row < table->rows; row++) {
        for (size_t i = 0; i < count; i++) {
            size_t width = table->cells.items[row * count + i].width;
            if (width > widths[i] && (room || width <= WIDEST_PADDED))
                widths[i] = width;
        }
    }
    if (room)
        fit_widths(table, widths, room > NARROWEST ? room : NARROWEST);
    for (size_t row = 0; row < table->rows; row++)
        put_row(table, &table->cells.items[row * count], widths, room != 0);
    free(widths);
}

void table_end(struct table *table)
{
    if (table->format == TABLE_ALIGNED)
        put_aligned(table);
    else if (table->format == TABLE_JSON)
        fputs("\n]\n", table->out);
    for (size_t i = 0; i < table->cells.count; i++)
        free(table->cells.items[i].text);
    free(table->cells.items);
    free(table);
}
