#include "ui/counters.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "ui/table.h"

char *counters_exact(int64_t value, double scale)
{
    return scale == 1 ? xformat("%" PRId64, value) : xformat("%.15g", (double)value * scale);
}

static char *with_unit(double amount, const char *unit)
{
    const char *space = *unit ? " " : "";
    bool is_whole = fabs(amount) < 1e18 && (fabs(amount) >= 100 || amount == floor(amount));
    return xformat(is_whole ? "%.0f%s%s" : "%.3g%s%s", amount, space, unit);
}

static char *amount_text(double amount, const char *unit)
{
    static const char *const sizes[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    static const char *const times[] = {"s", "ms", "us", "ns"};
    size_t step = 0;
    if (strcmp(unit, "bytes") == 0) {
        for (; fabs(amount) >= 1024 && step + 1 < COUNT_OF(sizes); step++)
            amount /= 1024;
        return with_unit(amount, sizes[step]);
    }
    if (strcmp(unit, "seconds") == 0) {
        for (; amount != 0 && fabs(amount) < 1 && step + 1 < COUNT_OF(times); step++)
            amount *= 1000;
        return with_unit(amount, times[step]);
    }
    return with_unit(amount, unit);
}

static const char *unit_of_value(const struct reading *reading)
{
    return reading->key.kind == TRACK_DISTRIBUTION ? "" : reading->unit;
}

static bool was_never_polled(const struct reading *reading)
{
    return reading->polled && isnan(reading->age);
}

char *counters_value(const struct reading *reading)
{
    if (was_never_polled(reading))
        return xstrdup("-");
    return amount_text(reading_value(reading), unit_of_value(reading));
}

char *counters_rate(const struct reading *reading)
{
    if (isnan(reading->rate))
        return xstrdup("");
    char *amount = amount_text(reading->rate, unit_of_value(reading));
    char *text = xformat("%s/s", amount);
    free(amount);
    return text;
}

struct statistic {
    const char *name;
    int64_t value;
};

enum {
    STATISTICS = 6
};

static struct statistic statistic_of(const struct reading *reading, size_t index)
{
    const struct statistic all[STATISTICS] = {{"sum", reading->sum}, {"min", reading->min},
                                              {"p50", reading->p50}, {"p90", reading->p90},
                                              {"p99", reading->p99}, {"max", reading->max}};
    return all[index];
}

/* Of no observations there is only a sum. */
static bool has_statistic(const struct reading *reading, size_t index)
{
    return reading->key.kind == TRACK_DISTRIBUTION && (index == 0 || reading->value > 0);
}

char *counters_details(const struct reading *reading)
{
    static const size_t by_interest[STATISTICS] = {2, 3, 4, 5, 1, 0};
    if (was_never_polled(reading))
        return xstrdup("not polled yet");
    if (reading->polled)
        return xformat("polled %.1f s ago", reading->age);
    char *text = xstrdup("");
    for (size_t i = 0; i < STATISTICS && has_statistic(reading, by_interest[i]); i++) {
        struct statistic statistic = statistic_of(reading, by_interest[i]);
        char *amount = amount_text((double)statistic.value * reading->scale, reading->unit);
        char *longer = xformat("%s%s%s %s", text, i ? ", " : "", statistic.name, amount);
        free(amount);
        free(text);
        text = longer;
    }
    return text;
}

void counters_write_table(FILE *out, const struct readings *readings)
{
    static const struct table_column columns[] = {
        {"pid", TABLE_RIGHT},   {"scope", TABLE_SHRINK}, {"counter", TABLE_SHRINK},
        {"value", TABLE_RIGHT}, {"rate", TABLE_RIGHT},   {"", TABLE_SHRINK}};
    struct table *table = table_begin(out, TABLE_ALIGNED, columns, COUNT_OF(columns));
    for (size_t i = 0; i < readings->all.count; i++) {
        const struct reading *reading = &readings->all.items[i];
        if (reading_is_idle_tier(reading))
            continue;
        table_number(table, reading->key.pid);
        table_text(table, reading->key.scope);
        table_take_text(table, reading_title(reading));
        table_take_text(table, counters_value(reading));
        table_take_text(table, counters_rate(reading));
        table_colour(table, TABLE_DIM);
        table_take_text(table, counters_details(reading));
    }
    table_end(table);
}

/* ---- CSV and JSON have the same fields. A number that a counter lacks is NULL. ---- */

enum {
    TEXTS = 6,
    NUMBERS = 3 + STATISTICS
};

static const char *const text_names[TEXTS] = {"scope", "name", "tier",
                                              "kind",  "unit", "display_name"};
static const char *const number_names[NUMBERS] = {"value", "rate", "age", "sum", "min",
                                                  "p50",   "p90",  "p99", "max"};

static const char *text_field(const struct reading *reading, size_t index)
{
    const struct reading_key *key = &reading->key;
    const char *const texts[TEXTS] = {key->scope,    key->name,
                                      key->tier,     track_kind_name(key->kind),
                                      reading->unit, reading->display_name};
    return texts[index];
}

/* The caller frees it. */
static char *number_field(const struct reading *reading, size_t index)
{
    double scale = reading->key.kind == TRACK_DISTRIBUTION ? 1 : reading->scale;
    if (index == 0)
        return was_never_polled(reading) ? NULL : counters_exact(reading->value, scale);
    if (index < NUMBERS - STATISTICS) {
        double number = index == 1 ? reading->rate : reading->age;
        return isfinite(number) ? xformat("%.6g", number) : NULL;
    }
    index -= NUMBERS - STATISTICS;
    if (!has_statistic(reading, index))
        return NULL;
    return counters_exact(statistic_of(reading, index).value, reading->scale);
}

void counters_write_json(FILE *out, const struct readings *readings, double time)
{
    struct json json = {.out = out};
    char seconds[32];
    snprintf(seconds, sizeof seconds, "%.3f", time);
    json_begin_object(&json, NULL);
    json_raw(&json, "time", seconds);
    json_begin_array(&json, "counters");
    for (size_t i = 0; i < readings->all.count; i++) {
        const struct reading *reading = &readings->all.items[i];
        json_begin_object(&json, NULL);
        json_integer(&json, "pid", reading->key.pid);
        for (size_t field = 0; field < TEXTS; field++)
            json_string(&json, text_names[field], text_field(reading, field));
        for (size_t field = 0; field < NUMBERS; field++) {
            char *number = number_field(reading, field);
            json_raw(&json, number_names[field], number ? number : "null");
            free(number);
        }
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
    putc('\n', out);
}

void counters_write_csv_header(FILE *out)
{
    fputs("time,pid", out);
    for (size_t field = 0; field < TEXTS; field++)
        fprintf(out, ",%s", text_names[field]);
    for (size_t field = 0; field < NUMBERS; field++)
        fprintf(out, ",%s", number_names[field]);
    putc('\n', out);
}

static void put_csv_text(FILE *out, const char *text)
{
    char *escaped = text_escape(text);
    bool quoted = strpbrk(escaped, ",\"") != NULL;
    fputs(quoted ? ",\"" : ",", out);
    if (*escaped && strchr("=+-@", *escaped)) /* or a spreadsheet would run it as a formula */
        putc('\'', out);
    for (const char *at = escaped; *at; at++) {
        if (*at == '"')
            putc('"', out);
        putc(*at, out);
    }
    if (quoted)
        putc('"', out);
    free(escaped);
}

void counters_write_csv(FILE *out, const struct readings *readings, double time)
{
    for (size_t i = 0; i < readings->all.count; i++) {
        const struct reading *reading = &readings->all.items[i];
        fprintf(out, "%.3f,%" PRIu32, time, reading->key.pid);
        for (size_t field = 0; field < TEXTS; field++)
            put_csv_text(out, text_field(reading, field));
        for (size_t field = 0; field < NUMBERS; field++) {
            char *number = number_field(reading, field);
            fprintf(out, ",%s", number ? number : "");
            free(number);
        }
        putc('\n', out);
    }
}
