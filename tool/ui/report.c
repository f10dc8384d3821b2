#include "ui/report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "model/code.h"
#include "ui/overview.h"
#include "ui/report_parts.h"

#define ANONYMOUS_NAMESPACE "(anonymous namespace)::"
#define HOT_PERCENT 10.0
#define WARM_PERCENT 1.0

enum {
    LONG_NAME = 60,
    PROLOGUE_SIZE = 256 /* searched for a first line */
};

void report_put_rest(FILE *out, size_t rest, const char *detail)
{
    if (rest)
        fprintf(out, "... and %zu more row%s%s; --limit 0 shows all\n", rest, rest == 1 ? "" : "s",
                detail);
}

size_t report_name_columns(enum summary_by by, struct table_column *columns)
{
    columns[0] = (struct table_column){summary_by_names[by], TABLE_SHRINK};
    if (by == BY_FUNCTION) {
        columns[1] = (struct table_column){"where", TABLE_SHRINK | TABLE_KEEP_END};
    } else if (by == BY_ACTIVITY) {
        return 1;
    } else if (by == BY_FILE) {
        columns[0].flags |= TABLE_KEEP_END;
        return 1;
    } else if (by == BY_LINE) {
        columns[0].flags |= TABLE_KEEP_END;
        columns[1] = (struct table_column){"function", TABLE_SHRINK};
    } else {
        columns[1] = (struct table_column){"kind", 0};
    }
    return 2;
}

/* On the same line, as in minified code. */
static bool has_namesake(const struct profile *profile, const struct profile_function *function)
{
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct profile_function *other = &profile->functions.items[i];
        if (other->line == function->line && other->name == function->name &&
            other->file == function->file && other != function)
            return true;
    }
    return false;
}

/* A native name with no arguments of templates or calls, if it is too long to read with them. The
 * caller frees it. */
static char *short_name(const struct summary_row *row)
{
    const char *name = row->name;
    if (row->kind != FRAME_NATIVE || strlen(name) <= LONG_NAME || strstr(name, "operator<") ||
        strstr(name, "operator>") || strstr(name, "operator->") || *name == '<')
        return xstrdup(name);
    char *text = xmalloc(3 * strlen(name) + 1), *end = text;
    for (size_t depth = 0; *name; name++) {
        if (depth == 0 && strncmp(name, ANONYMOUS_NAMESPACE, strlen(ANONYMOUS_NAMESPACE)) == 0) {
            name += strlen(ANONYMOUS_NAMESPACE) - 1;
            continue;
        }
        if (depth > 0 && (*name == '>' || *name == ')') && --depth == 0 && name[-1] != '(')
            end = stpcpy(end, "...");
        if (depth == 0)
            *end++ = *name;
        depth += *name == '<' || *name == '(';
    }
    *end = '\0';
    return text;
}

/* Where a name does not give the place, the first line of the code stands in for it. */
static void put_place(struct table *table, const struct summary *summary,
                      const struct summary_row *row)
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
    if (place.file && place.line && function->column && has_namesake(summary->profile, function))
        table_textf(table, "%s:%" PRIu32 ":%" PRIu32, place.file, place.line, function->column);
    else if (place.file && place.line)
        table_textf(table, "%s:%" PRIu32, place.file, place.line);
    else if (place.file)
        table_text(table, place.file);
    else if (function->module)
        table_text(table, path_base_name(function->module));
    else
        table_text(table, row->kind == FRAME_JIT ? "[jit]" : NULL);
}

void report_put_name_cells(struct table *table, const struct summary *summary,
                           const struct summary_row *row)
{
    enum summary_by by = summary->by;
    static const enum table_colour colours[FRAME_KINDS] = {TABLE_CYAN, TABLE_PLAIN, TABLE_DIM,
                                                           TABLE_YELLOW};
    const struct profile_function *function = row->function;
    table_colour(table, colours[row->kind]);
    table_take_text(table, by == BY_FUNCTION ? short_name(row) : xstrdup(row->name));
    if (by == BY_ACTIVITY || by == BY_FILE)
        return;
    table_colour(table, TABLE_DIM);
    if (by == BY_LINE)
        table_text(table, function->name == row->name ? NULL : function->name);
    else if (by != BY_FUNCTION)
        table_text(table, frame_kind_name(row->kind));
    else
        put_place(table, summary, row);
}

void report_put_extent(FILE *out, const struct summary *summary)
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

static void put_heading(FILE *out, const struct summary *summary, const struct report_style *style)
{
    report_put_extent(out, summary);
    if (style->is_program) {
        overview_put_length(out, summary, style->is_whole_run);
        overview_put_shares(out, summary);
    } else {
        overview_put_kinds(out, summary);
    }
    if (style->is_whole_run)
        overview_put_waiting(out, summary);
    if (style->title) {
        text_put(out, style->title);
        putc('\n', out);
    }
    putc('\n', out);
}

static void write_aligned(FILE *out, const struct summary *summary,
                          const struct report_style *style)
{
    struct table_column columns[4] = {{"self", TABLE_RIGHT}, {"total", TABLE_RIGHT}};
    size_t count = 2 + report_name_columns(summary->by, columns + 2);
    put_heading(out, summary, style);
    struct table *table = table_begin(out, TABLE_ALIGNED, columns, count);
    for (size_t i = 0; i < summary->rows.count; i++) {
        const struct summary_row *row = &summary->rows.items[i];
        double self = amount_percent(row->self, summary->all);
        table_colour(table, self >= HOT_PERCENT    ? TABLE_RED
                            : self >= WARM_PERCENT ? TABLE_YELLOW
                                                   : TABLE_PLAIN);
        table_textf(table, "%.1f%%", self);
        table_textf(table, "%.1f%%", amount_percent(row->total, summary->all));
        report_put_name_cells(table, summary, row);
    }
    table_end(table);
    char *share = xformat(" (%.1f%% self)", amount_percent(summary->omitted_self, summary->all));
    report_put_rest(out, summary->omitted, share);
    free(share);
    if (style->is_program)
        fputs(REPORT_PROGRAM_NOTE, out);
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
        table_take_text(table, summary_full_name(summary, row));
    }
    table_end(table);
}

void report_put_json_extent(FILE *out, const struct summary *summary)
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

static void write_json(FILE *out, const struct summary *summary)
{
    static const struct table_column columns[] = {
        {"self", 0}, {"total", 0},    {"self_weight", 0}, {"total_weight", 0}, {"kind", 0},
        {"name", 0}, {"function", 0}, {"file", 0},        {"line", 0},         {"module", 0},
        {"tier", 0}, {"pid", 0},      {"tid", 0}};
    static const struct profile_function no_function = {0};
    report_put_json_extent(out, summary);
    fprintf(out,
            ", \"lost\": %" PRIu64 ", \"by\": \"%s\", \"rows\": ", summary->profile->lost_samples,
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
        table_take_text(table, summary_full_name(summary, row));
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

void report_write(FILE *out, const struct summary *summary, const struct report_style *style)
{
    if (style->format == TABLE_ALIGNED)
        write_aligned(out, summary, style);
    else if (style->format == TABLE_TSV)
        write_tsv(out, summary);
    else
        write_json(out, summary);
}
