/* What `diff` prints. */
#include <math.h>

#include "ui/report.h"
#include "ui/report_parts.h"

enum {
    NOISE_DEVIATIONS = 2
};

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
    report_put_extent(out, old);
    fputs("\nnew: ", out);
    report_put_extent(out, new);
    if (comparison->same_unit)
        fprintf(out, ", %+.1f%%\n\n", amount_percent(new->all, old->all) - 100);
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
    if (old->rows.count == 0 || new->rows.count == 0)
        return false;
    return summary_is_minor(old, row->row->kind, row->old_self.weight,
                            old->rows.items[0].self.weight) &&
           summary_is_minor(new, row->row->kind, row->new_self.weight,
                            new->rows.items[0].self.weight);
}

static void compare_aligned(FILE *out, const struct comparison *comparison,
                            const struct report_style *style)
{
    struct table_column columns[6] = {
        {"change", TABLE_RIGHT}, {"verdict", 0}, {"old", TABLE_RIGHT}, {"new", TABLE_RIGHT}};
    size_t count = 4 + report_name_columns(comparison->new->by, columns + 4);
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
        report_put_name_cells(table, comparison->new->by, row->row);
    }
    table_end(table);
    report_put_rest(out, comparison->rows.count - shown, "");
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
        report_put_json_extent(out, comparison->old);
        fputs("}, \"new\": ", out);
        report_put_json_extent(out, comparison->new);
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
        table_take_text(table, summary_full_name(row->summary, row->row));
    }
    table_end(table);
    if (style->format == TABLE_JSON)
        fputs("}\n", out);
}
