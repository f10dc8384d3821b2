#include "write/report.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "model/code.h"

enum {
    HOT_PERCENT = 10,
    WARM_PERCENT = 1,
    PROLOGUE_SIZE = 256, /* searched for a first line */
    NOISE_DEVIATIONS = 2
};

static double percent(struct amount part, struct amount all)
{
    return all.weight ? 100 * (double)part.weight / (double)all.weight : 0;
}

static void put_rest(FILE *out, size_t rest, const char *detail)
{
    if (rest)
        fprintf(out, "... and %zu more row%s%s; --limit 0 shows all\n", rest, rest == 1 ? "" : "s",
                detail);
}

static void put_full_name(struct table *table, const struct summary *summary,
                          const struct summary_row *row)
{
    char *name = summary_full_name(summary, row);
    table_text(table, name);
    free(name);
}

/* The last columns of an aligned table: the name, and what tells where it is. */
static size_t name_columns(enum summary_by by, struct table_column *columns)
{
    columns[0] = (struct table_column){summary_by_names[by], TABLE_SHRINK};
    if (by == BY_FUNCTION) {
        columns[1] = (struct table_column){"where", TABLE_SHRINK | TABLE_KEEP_END};
    } else if (by == BY_LINE) {
        columns[0].flags |= TABLE_KEEP_END;
        columns[1] = (struct table_column){"function", TABLE_SHRINK};
    } else {
        columns[1] = (struct table_column){"kind", 0};
    }
    return 2;
}

/* Where a name does not give the place, the first line of the code stands in for it. */
static void put_place(struct table *table, const struct summary_row *row)
{
    const struct profile_function *function = row->function;
    struct code_frame place = {.file = function->file, .line = function->line};
    for (uint64_t at = 0; row->code && !place.file && at < row->code->length && at < PROLOGUE_SIZE;
         at++) {
        struct code_frame first;
        code_frames(row->code, row->code->start + at, &first, 1);
        if (*first.file && first.line)
            place = first;
    }
    if (place.file && place.line)
        table_textf(table, "%s:%" PRIu32, place.file, place.line);
    else if (place.file)
        table_text(table, place.file);
    else if (function->module)
        table_text(table, path_base_name(function->module));
    else
        table_text(table, row->kind == FRAME_JIT ? "[jit]" : NULL);
}

static void put_name_cells(struct table *table, enum summary_by by, const struct summary_row *row)
{
    static const enum table_colour colours[FRAME_KINDS] = {TABLE_CYAN, TABLE_PLAIN, TABLE_DIM,
                                                           TABLE_YELLOW};
    const struct profile_function *function = row->function;
    table_colour(table, colours[row->kind]);
    table_text(table, row->name);
    table_colour(table, TABLE_DIM);
    if (by == BY_LINE)
        table_text(table, function->name == row->name ? NULL : function->name);
    else if (by != BY_FUNCTION)
        table_text(table, frame_kind_name(row->kind));
    else
        put_place(table, row);
}

/* Such as "590 samples of cpu-clock (1.18 s)". */
static void put_extent(FILE *out, const struct summary *summary)
{
    fprintf(out, "%" PRIu64 " sample%s", summary->all.samples,
            summary->all.samples == 1 ? "" : "s");
    if (!summary->event)
        return;
    fputs(" of ", out);
    text_put(out, summary->event->name);
    if (summary->event->counts_time)
        fprintf(out, " (%.2f s)", (double)summary->all.weight / 1e9);
}

static void put_heading(FILE *out, const struct summary *summary, const char *title)
{
    const char *separator = ": ";
    put_extent(out, summary);
    for (enum frame_kind kind = 0; kind < FRAME_KINDS; kind++) {
        if (!summary->kinds[kind].samples)
            continue;
        fprintf(out, "%s%.1f%% %s", separator, percent(summary->kinds[kind], summary->all),
                frame_kind_name(kind));
        separator = ", ";
    }
    if (title) {
        putc('\n', out);
        text_put(out, title);
    }
    fputs("\n\n", out);
}

static void write_aligned(FILE *out, const struct summary *summary,
                          const struct report_style *style)
{
    struct table_column columns[4] = {{"self", TABLE_RIGHT}, {"total", TABLE_RIGHT}};
    size_t count = 2 + name_columns(summary->by, columns + 2);
    put_heading(out, summary, style->title);
    struct table *table = table_begin(out, TABLE_ALIGNED, columns, count);
    for (size_t i = 0; i < summary->rows.count; i++) {
        const struct summary_row *row = &summary->rows.items[i];
        double self = percent(row->self, summary->all);
        table_colour(table, self >= HOT_PERCENT    ? TABLE_RED
                            : self >= WARM_PERCENT ? TABLE_YELLOW
                                                   : TABLE_PLAIN);
        table_textf(table, "%.1f%%", self);
        table_textf(table, "%.1f%%", percent(row->total, summary->all));
        put_name_cells(table, summary->by, row);
    }
    table_end(table);
    char *share = xformat(" (%.1f%% self)", percent(summary->omitted_self, summary->all));
    put_rest(out, summary->omitted, share);
    free(share);
}

static void write_tsv(FILE *out, const struct summary *summary)
{
    static const struct table_column columns[] = {
        {"self", 0}, {"total", 0}, {"kind", 0}, {"name", 0}};
    struct table *table = table_begin(out, TABLE_TSV, columns, COUNT_OF(columns));
    for (size_t i = 0; i < summary->rows.count; i++) {
        const struct summary_row *row = &summary->rows.items[i];
        table_number(table, row->self.samples);
        table_number(table, row->total.samples);
        table_text(table, frame_kind_name(row->kind));
        put_full_name(table, summary, row);
    }
    table_end(table);
}

/* Opens a JSON object, and writes the members that describe all samples. */
static void put_json_extent(FILE *out, const struct summary *summary)
{
    fputs("{\"event\": ", out);
    if (summary->event)
        text_put_json(out, summary->event->name);
    else
        fputs("null", out);
    fprintf(out, ", \"unit\": \"%s\", \"samples\": %" PRIu64 ", \"weight\": %" PRIu64,
            !summary->event               ? "samples"
            : summary->event->counts_time ? "nanoseconds"
                                          : "events",
            summary->all.samples, summary->all.weight);
}

static void write_json(FILE *out, const struct profile *profile, const struct summary *summary)
{
    static const struct table_column columns[] = {
        {"self", 0}, {"total", 0},    {"self_weight", 0}, {"total_weight", 0}, {"kind", 0},
        {"name", 0}, {"function", 0}, {"file", 0},        {"line", 0},         {"module", 0},
        {"tier", 0}, {"pid", 0},      {"tid", 0}};
    static const struct profile_function no_function = {0};
    put_json_extent(out, summary);
    fprintf(out, ", \"lost\": %" PRIu64 ", \"by\": \"%s\", \"rows\": ", profile->lost_samples,
            summary_by_names[summary->by]);
    struct table *table = table_begin(out, TABLE_JSON, columns, COUNT_OF(columns));
    for (size_t i = 0; i < summary->rows.count; i++) {
        const struct summary_row *row = &summary->rows.items[i];
        const struct profile_function *function = row->function ? row->function : &no_function;
        table_number(table, row->self.samples);
        table_number(table, row->total.samples);
        table_number(table, row->self.weight);
        table_number(table, row->total.weight);
        table_text(table, frame_kind_name(row->kind));
        put_full_name(table, summary, row);
        table_text(table, function->name);
        table_text(table, function->file);
        table_number_or_null(table, function->line);
        table_text(table, function->module);
        table_text(table, row->tier);
        table_number_or_null(table, row->pid);
        table_number_or_null(table, row->tid);
    }
    table_end(table);
    fputs("}\n", out);
}

void report_write(FILE *out, const struct profile *profile, const struct summary *summary,
                  const struct report_style *style)
{
    if (style->format == TABLE_ALIGNED)
        write_aligned(out, summary, style);
    else if (style->format == TABLE_TSV)
        write_tsv(out, summary);
    else
        write_json(out, profile, summary);
}

/* ---- Comparisons ---- */

/* Sampling is a counting process, so the variance of a count is about the count itself. */
static bool is_noise(const struct comparison *comparison, const struct comparison_row *row)
{
    struct amount nothing = {0};
    double old = comparison_change(comparison, row->old_self, nothing);
    double new = comparison_change(comparison, nothing, row->new_self);
    double variance = old * old / fmax(1, (double)row->old_self.samples) +
                      new *new / fmax(1, (double)row->new_self.samples);
    return fabs(old + new) <= NOISE_DEVIATIONS * sqrt(variance);
}

static void put_quantity(struct table *table, const struct comparison *comparison, double value,
                         bool signed_value)
{
    const char *sign = signed_value && value > 0 ? "+" : "";
    if (!comparison->same_unit)
        table_textf(table, "%s%.1f%%", sign, value);
    else if (comparison->new->event->counts_time)
        table_textf(table, "%s%.1f ms", sign, value / 1e6);
    else
        table_textf(table, "%s%.0f", sign, value);
}

static void put_comparison_heading(FILE *out, const struct comparison *comparison)
{
    const struct summary *old = comparison->old, *new = comparison->new;
    fputs("old: ", out);
    put_extent(out, old);
    fputs("\nnew: ", out);
    put_extent(out, new);
    if (comparison->same_unit)
        fprintf(out, ", %+.1f%%\n\n", percent(new->all, old->all) - 100);
    else
        fputs("\nThe events differ, so shares of each recording are compared.\n\n", out);
}

static bool is_full(size_t shown, const struct report_style *style)
{
    return style->limit && shown == style->limit;
}

static bool is_minor(const struct comparison *comparison, const struct comparison_row *row)
{
    const struct summary *old = comparison->old, *new = comparison->new;
    return old->rows.count &&
           new->rows.count &&summary_is_minor(old, row->row->kind, row->old_self.weight,
                                              old->rows.items[0].self.weight) &&
           summary_is_minor(new, row->row->kind, row->new_self.weight,
                            new->rows.items[0].self.weight);
}

static void compare_aligned(FILE *out, const struct comparison *comparison,
                            const struct report_style *style)
{
    struct table_column columns[6] = {
        {"change", TABLE_RIGHT}, {"verdict", 0}, {"old", TABLE_RIGHT}, {"new", TABLE_RIGHT}};
    size_t count = 4 + name_columns(comparison->new->by, columns + 4);
    struct amount nothing = {0};
    put_comparison_heading(out, comparison);
    struct table *table = table_begin(out, TABLE_ALIGNED, columns, count);
    size_t shown = 0;
    for (size_t i = 0; i < comparison->rows.count && !is_full(shown, style); i++) {
        const struct comparison_row *row = &comparison->rows.items[i];
        if (style->brief && is_minor(comparison, row) && is_noise(comparison, row))
            continue;
        shown++;
        double change = comparison_change(comparison, row->old_self, row->new_self);
        bool noise = is_noise(comparison, row);
        table_colour(table, noise ? TABLE_DIM : change > 0 ? TABLE_RED : TABLE_GREEN);
        put_quantity(table, comparison, change, true);
        table_text(table, change == 0  ? "same"
                          : noise      ? "noise"
                          : change > 0 ? "slower"
                                       : "faster");
        put_quantity(table, comparison, fabs(comparison_change(comparison, row->old_self, nothing)),
                     false);
        put_quantity(table, comparison, comparison_change(comparison, nothing, row->new_self),
                     false);
        put_name_cells(table, comparison->new->by, row->row);
    }
    table_end(table);
    put_rest(out, comparison->rows.count - shown, "");
}

void report_write_comparison(FILE *out, const struct comparison *comparison,
                             const struct report_style *style)
{
    static const struct table_column columns[] = {
        {"old_self", 0}, {"new_self", 0}, {"old_total", 0}, {"new_total", 0},
        {"change", 0},   {"kind", 0},     {"name", 0}};
    if (style->format == TABLE_ALIGNED) {
        compare_aligned(out, comparison, style);
        return;
    }
    if (style->format == TABLE_JSON) {
        fputs("{\"old\": ", out);
        put_json_extent(out, comparison->old);
        fputs("}, \"new\": ", out);
        put_json_extent(out, comparison->new);
        fprintf(out, "}, \"by\": \"%s\", \"rows\": ", summary_by_names[comparison->new->by]);
    }
    struct table *table = table_begin(out, style->format, columns, COUNT_OF(columns));
    for (size_t i = 0; i < comparison->rows.count && !is_full(i, style); i++) {
        const struct comparison_row *row = &comparison->rows.items[i];
        table_number(table, row->old_self.samples);
        table_number(table, row->new_self.samples);
        table_number(table, row->old_total.samples);
        table_number(table, row->new_total.samples);
        table_real(table, comparison_change(comparison, row->old_self, row->new_self),
                   comparison->same_unit ? 0 : 3);
        table_text(table, frame_kind_name(row->row->kind));
        put_full_name(table, row->summary, row->row);
    }
    table_end(table);
    if (style->format == TABLE_JSON)
        fputs("}\n", out);
}
