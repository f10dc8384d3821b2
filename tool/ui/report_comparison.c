/* What `diff` prints. */
#include <math.h>

#include "ui/report.h"
#include "ui/report_parts.h"

bool report_comparison_fails(const struct comparison *comparison, const struct report_style *style)
{
    return style->fail_above >= 0 && comparison->all.verdict == VERDICT_SLOWER &&
           comparison_growth(comparison) > style->fail_above;
}

static bool is_full(size_t shown, const struct report_style *style)
{
    return style->limit && shown == style->limit;
}

/* ---- For people ---- */

static void put_quantity(struct table *table, const struct comparison *comparison, double value,
                         bool is_change)
{
    const char *sign = is_change && value > 0 ? "+" : "";
    if (!comparison->same_unit)
        table_textf(table, "%s%.1f%%", sign, value);
    else if (comparison->summaries[SIDE_NEW]->event->counts_time)
        table_textf(table, "%s%.1f ms", sign, value / 1e6);
    else
        table_textf(table, "%s%.0f", sign, value);
}

static void put_side(FILE *out, const struct comparison *comparison, enum side side)
{
    fputs(side == SIDE_OLD ? "old: " : "\nnew: ", out);
    for (size_t run = 0; run < comparison->runs[side]; run++) {
        fputs(run ? "\n     " : "", out);
        report_put_extent(out, &comparison->summaries[side][run]);
    }
}

static void put_heading(FILE *out, const struct comparison *comparison)
{
    put_side(out, comparison, SIDE_OLD);
    put_side(out, comparison, SIDE_NEW);
    if (!comparison->same_unit)
        fputs("\nThe events differ, so shares of each recording are compared.", out);
    else if (comparison->runs[SIDE_OLD] + comparison->runs[SIDE_NEW] == 2)
        fprintf(out, ", %+.1f%%", comparison_growth(comparison));
    else
        fprintf(out, "\nThe means differ by %+.1f%%, which is %s the noise.",
                comparison_growth(comparison),
                comparison->all.verdict > VERDICT_NOISE ? "more than" : "within");
    fputs("\n\n", out);
}

static bool is_minor(const struct comparison *comparison, const struct comparison_row *row)
{
    for (enum side side = SIDE_OLD; side < SIDES; side++) {
        const struct summary *summary = comparison->summaries[side];
        double weight = row->self.values[side];
        if (!comparison->same_unit)
            weight *= (double)summary->all.weight / 100;
        if (summary->rows.count == 0 || !summary_is_minor(summary, row->row->kind, (uint64_t)weight,
                                                          summary->rows.items[0].self.weight))
            return false;
    }
    return true;
}

static void put_aligned_row(struct table *table, const struct comparison *comparison,
                            const struct comparison_row *row)
{
    static const enum table_colour colours[] = {TABLE_DIM, TABLE_DIM, TABLE_RED, TABLE_GREEN};
    table_colour(table, colours[row->self.verdict]);
    put_quantity(table, comparison, change_size(&row->self), true);
    table_text(table, verdict_names[comparison_row_verdict(row)]);
    put_quantity(table, comparison, row->self.values[SIDE_OLD], false);
    put_quantity(table, comparison, row->self.values[SIDE_NEW], false);
    table_colour(table, colours[row->total.verdict]);
    put_quantity(table, comparison, change_size(&row->total), true);
    report_put_name_cells(table, row->summary, row->row);
}

static void write_aligned(FILE *out, const struct comparison *comparison,
                          const struct report_style *style)
{
    struct table_column columns[7] = {{"change", TABLE_RIGHT},
                                      {"verdict", 0},
                                      {"old", TABLE_RIGHT},
                                      {"new", TABLE_RIGHT},
                                      {"in total", TABLE_RIGHT}};
    size_t count = 5 + report_name_columns(comparison->summaries[SIDE_NEW]->by, columns + 5);
    put_heading(out, comparison);
    struct table *table = table_begin(out, TABLE_ALIGNED, columns, count);
    size_t shown = 0;
    for (size_t i = 0; i < comparison->rows.count && !is_full(shown, style); i++) {
        const struct comparison_row *row = &comparison->rows.items[i];
        if (style->brief && is_minor(comparison, row) && row->caused.verdict <= VERDICT_NOISE &&
            row->self.verdict <= VERDICT_NOISE)
            continue;
        shown++;
        put_aligned_row(table, comparison, row);
    }
    table_end(table);
    report_put_rest(out, comparison->rows.count - shown, "");
    if (style->is_program)
        fputs(REPORT_PROGRAM_NOTE, out);
}

/* ---- For scripts ---- */

static void put_json_side(FILE *out, const struct comparison *comparison, enum side side)
{
    struct summary mean = *comparison->summaries[side];
    size_t runs = 1;
    for (; runs < comparison->runs[side]; runs++)
        amount_add(&mean.all, comparison->summaries[side][runs].all);
    mean.all.samples /= runs;
    mean.all.weight /= runs;
    report_put_json_extent(out, &mean);
    fprintf(out, ", \"runs\": %zu}", runs);
}

static void begin_json(FILE *out, const struct comparison *comparison,
                       const struct report_style *style)
{
    fputs("{\"old\": ", out);
    put_json_side(out, comparison, SIDE_OLD);
    fputs(", \"new\": ", out);
    put_json_side(out, comparison, SIDE_NEW);
    if (comparison->same_unit)
        fprintf(out, ", \"percent\": %.3f, \"verdict\": \"%s\"", comparison_growth(comparison),
                verdict_names[comparison->all.verdict]);
    else
        fputs(", \"percent\": null, \"verdict\": null", out);
    fprintf(out, ", \"failed\": %s, \"by\": \"%s\", \"rows\": ",
            report_comparison_fails(comparison, style) ? "true" : "false",
            summary_by_names[comparison->summaries[SIDE_NEW]->by]);
}

void report_write_comparison(FILE *out, const struct comparison *comparison,
                             const struct report_style *style)
{
    enum {
        TSV_COLUMNS = 7
    };
    static const struct table_column columns[] = {
        {"old_self", 0}, {"new_self", 0}, {"old_total", 0},    {"new_total", 0}, {"change", 0},
        {"kind", 0},     {"name", 0},     {"total_change", 0}, {"verdict", 0}};
    if (style->format == TABLE_ALIGNED) {
        write_aligned(out, comparison, style);
        return;
    }
    bool is_json = style->format == TABLE_JSON;
    int decimals = comparison->same_unit ? 0 : 3;
    if (is_json)
        begin_json(out, comparison, style);
    struct table *table =
        table_begin(out, style->format, columns, is_json ? COUNT_OF(columns) : TSV_COLUMNS);
    for (size_t i = 0; i < comparison->rows.count && !is_full(i, style); i++) {
        const struct comparison_row *row = &comparison->rows.items[i];
        for (enum side side = SIDE_OLD; side < SIDES; side++)
            table_number(table, (uint64_t)llround(row->self.samples[side]));
        for (enum side side = SIDE_OLD; side < SIDES; side++)
            table_number(table, (uint64_t)llround(row->total.samples[side]));
        table_real(table, change_size(&row->self), decimals);
        table_text(table, frame_kind_name(row->row->kind));
        table_take_text(table, summary_full_name(row->summary, row->row));
        if (is_json) {
            table_real(table, change_size(&row->total), decimals);
            table_text(table, verdict_names[comparison_row_verdict(row)]);
        }
    }
    table_end(table);
    if (is_json)
        fputs("}\n", out);
}
