#include "ui/top.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "ui/counters.h"
#include "ui/table.h"

enum {
    HEADING_ROWS = 2, /* of a section: a blank line and the titles */
    FEWEST_FUNCTIONS = 5,
    DETAILS_COLUMNS = 110 /* a narrower terminal has no room for quantiles */
};

void top_counters_advance(struct top_counters *counters, struct readings *readings)
{
    struct top_history *histories = xcalloc(readings->all.count + 1, sizeof *histories);
    readings_set_rates(readings, &counters->readings);
    for (size_t i = 0; i < readings->all.count; i++) {
        const struct reading *reading = &readings->all.items[i];
        const struct reading *before = readings_find(&counters->readings, &reading->key);
        struct top_history *history = &histories[i];
        double value = reading->key.kind == TRACK_GAUGE ? reading_value(reading) : reading->rate;
        if (before)
            *history = counters->histories[before - counters->readings.all.items];
        if (isnan(value))
            continue;
        if (history->count == TOP_HISTORY)
            memmove(history->values, history->values + 1, --history->count * sizeof value);
        history->values[history->count++] = value;
    }
    top_counters_free(counters);
    *counters = (struct top_counters){*readings, histories};
    *readings = (struct readings){0};
}

void top_counters_free(struct top_counters *counters)
{
    readings_free(&counters->readings);
    free(counters->histories);
    counters->histories = NULL;
}

static bool takes_utf8(void)
{
    static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *locale = getenv(names[i]);
        if (locale && *locale)
            return strcasestr(locale, "UTF-8") || strcasestr(locale, "UTF8");
    }
    return false;
}

/* Bars rise from 0, so that a small wobble looks small. */
static void put_sparkline(struct table *table, const struct top_history *history, size_t width)
{
    static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const plain[] = {"_", ".", ",", "-", "~", "=", "*", "#"};
    const char *const *bars = takes_utf8() ? blocks : plain;
    size_t first = history->count > width ? history->count - width : 0;
    double low = 0, high = 0;
    for (size_t i = first; i < history->count; i++) {
        low = fmin(low, history->values[i]);
        high = fmax(high, history->values[i]);
    }
    char text[TOP_HISTORY * sizeof "█"] = "", *end = text;
    for (size_t i = first; i < history->count; i++) {
        double height = high > low ? (history->values[i] - low) / (high - low) : 0;
        end = stpcpy(end, bars[lround(height * 7)]);
    }
    table_colour(table, TABLE_CYAN);
    table_text(table, text);
}

static bool is_shown(const struct reading *reading)
{
    return !reading->built_in || reading->value != 0;
}

static bool has_several_scopes(const struct readings *readings)
{
    for (size_t i = 1; i < readings->all.count; i++)
        if (strcmp(readings->all.items[i].key.scope, readings->all.items[0].key.scope) != 0)
            return true;
    return false;
}

static void put_counters(FILE *out, const struct top_counters *counters, size_t rows,
                         size_t columns)
{
    static const struct table_column titles[] = {{"counter", TABLE_SHRINK},
                                                 {"value", TABLE_RIGHT},
                                                 {"rate", TABLE_RIGHT},
                                                 {"history", 0},
                                                 {"", TABLE_SHRINK}};
    const struct readings *readings = &counters->readings;
    bool names_scopes = has_several_scopes(readings), is_wide = columns >= DETAILS_COLUMNS;
    putc('\n', out);
    struct table *table = table_begin(out, TABLE_ALIGNED, titles, COUNT_OF(titles) - !is_wide);
    for (size_t i = 0; i < readings->all.count && rows > 0; i++) {
        const struct reading *reading = &readings->all.items[i];
        if (!is_shown(reading))
            continue;
        rows--;
        char *title = reading_title(reading);
        table_textf(table, "%s%s%s", names_scopes ? reading->key.scope : "",
                    names_scopes ? ": " : "", title);
        free(title);
        table_take_text(table, counters_value(reading));
        table_take_text(table, counters_rate(reading));
        put_sparkline(table, &counters->histories[i], columns / (is_wide ? 6 : 4));
        if (is_wide) {
            table_colour(table, TABLE_DIM);
            table_take_text(table, counters_details(reading));
        }
    }
    table_end(table);
}

static void put_function(struct table *table, const struct summary_row *row)
{
    const struct profile_function *function = row->function;
    const char *path = function->file ? function->file : function->module;
    const char *file = path ? path_base_name(path) : NULL;
    table_colour(table, row->kind == FRAME_JIT ? TABLE_GREEN : TABLE_DIM);
    table_text(table, row->tier ? row->tier : "several");
    table_text(table, row->name);
    table_colour(table, TABLE_DIM);
    if (function->file && function->line)
        table_textf(table, "%s:%" PRIu32, file, function->line);
    else
        table_text(table, file);
}

static void put_functions(FILE *out, const struct summary *summary, size_t rows)
{
    static const struct table_column titles[] = {{"self", TABLE_RIGHT},
                                                 {"total", TABLE_RIGHT},
                                                 {"tier", TABLE_SHRINK},
                                                 {"function", TABLE_SHRINK},
                                                 {"where", TABLE_SHRINK | TABLE_KEEP_END}};
    putc('\n', out);
    struct table *table = table_begin(out, TABLE_ALIGNED, titles, COUNT_OF(titles));
    for (size_t i = 0; i < summary->rows.count && i < rows; i++) {
        const struct summary_row *row = &summary->rows.items[i];
        if (row->self.samples == 0)
            break;
        table_textf(table, "%.1f%%", amount_percent(row->self, summary->all));
        table_textf(table, "%.1f%%", amount_percent(row->total, summary->all));
        put_function(table, row);
    }
    table_end(table);
}

static void put_title(FILE *out, const struct top_frame *frame, size_t hidden)
{
    const struct summary *summary = frame->summary;
    text_put(out, frame->command);
    fprintf(out, " (%" PRIu32 ")", frame->pid);
    if (summary && summary->all.samples == 0)
        fputs(": idle", out);
    else if (summary)
        fprintf(out, ": %.0f%% CPU, %.0f%% in JIT code, %" PRIu64 " samples",
                (double)summary->all.weight / 1e7 / frame->seconds,
                amount_percent(summary->kinds[FRAME_JIT], summary->all), summary->all.samples);
    if (hidden)
        fprintf(out, "; %zu counters do not fit", hidden);
    putc('\n', out);
}

static size_t less(size_t from, size_t amount)
{
    return from > amount ? from - amount : 0;
}

void top_write(FILE *out, const struct top_frame *frame, size_t rows, size_t columns)
{
    const struct readings *readings = &frame->counters->readings;
    size_t wanted = 0, left = less(rows, 1);
    for (size_t i = 0; i < readings->all.count; i++)
        wanted += is_shown(&readings->all.items[i]);
    size_t kept = frame->summary ? HEADING_ROWS + FEWEST_FUNCTIONS : 0;
    size_t room = less(less(left, kept), HEADING_ROWS), shown = wanted < room ? wanted : room;
    if (rows > 0)
        put_title(out, frame, wanted - shown);
    if (shown > 0) {
        put_counters(out, frame->counters, shown, columns);
        left -= HEADING_ROWS + shown;
    }
    if (frame->summary && left > HEADING_ROWS)
        put_functions(out, frame->summary, left - HEADING_ROWS);
}
