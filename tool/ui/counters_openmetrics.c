/* OpenMetrics 1.0 text. Strict parsers refuse a whole page in which a family comes twice, two
 * families could have a sample of one name, or a counter is negative. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "model/code_sort.h"
#include "ui/counters.h"

/* The names that a counter's families and samples may take, after its own. */
static const char *const endings[TRACK_KINDS][7] = {
    [TRACK_GAUGE] = {"", "_age_seconds"},
    [TRACK_TOTAL] = {"", "_age_seconds", "_total", "_created"},
    [TRACK_DISTRIBUTION] = {"", "_count", "_sum", "_created", "_min", "_max"}};

/* The readings with one name, kind and unit, from any number of scopes. */
struct family {
    FILE *out;
    const struct reading *readings;
    const struct code_key *members;
    size_t count;
    char *name, *unit;
};

static char *identifier(const char *text)
{
    char *result = xstrdup(text);
    for (char *at = result; *at; at++)
        if (!isalnum((unsigned char)*at))
            *at = '_';
    return result;
}

static void cut_ending(char *name, const char *ending)
{
    size_t length = strlen(name), size = strlen(ending);
    if (length > size + 1 && name[length - size - 1] == '_' &&
        strcmp(name + length - size, ending) == 0)
        name[length - size - 1] = '\0';
}

/* Claims the name with all its endings, and tells whether each was free. */
static bool claim(struct interner *taken, const char *name, enum track_kind kind)
{
    bool is_free = true;
    for (const char *const *ending = endings[kind]; *ending && is_free; ending++) {
        char *full = xformat("%s%s", name, *ending);
        size_t before = taken->texts.count;
        is_free = intern_id(taken, full, strlen(full)) == before;
        free(full);
    }
    return is_free;
}

static void name_family(struct family *family, const struct reading *first, struct interner *taken)
{
    char *stem = identifier(first->key.name), *unit = identifier(first->unit);
    if (unit[strspn(unit, "_")] == '\0') /* such as "%" */
        *unit = '\0';
    if (isdigit((unsigned char)*stem))
        *stem = '_';
    if (first->key.kind == TRACK_TOTAL)
        cut_ending(stem, "total");
    if (*unit)
        cut_ending(stem, unit);
    const char *joint = *unit ? "_" : "";
    family->unit = unit;
    family->name = xformat("%s%s%s", stem, joint, unit);
    for (unsigned number = 2; !claim(taken, family->name, first->key.kind); number++) {
        free(family->name);
        family->name = xformat("%s_%u%s%s", stem, number, joint, unit);
    }
    free(stem);
}

static void put_escaped(FILE *out, const char *text)
{
    char *escaped = text_escape(text);
    for (const char *at = escaped; *at; at++) {
        if (*at == '"' || *at == '\\')
            putc('\\', out);
        putc(*at, out);
    }
    free(escaped);
}

static const struct reading *member(const struct family *family, size_t index)
{
    return &family->readings[family->members[index].number];
}

/* Frees the value. */
static void put_sample(const struct family *family, const struct reading *reading,
                       const char *ending, const char *quantile, char *value)
{
    FILE *out = family->out;
    fprintf(out, "%s%s{pid=\"%" PRIu32 "\",scope=\"", family->name, ending, reading->key.pid);
    put_escaped(out, reading->key.scope);
    if (*reading->key.tier) {
        fputs("\",tier=\"", out);
        put_escaped(out, reading->key.tier);
    }
    if (quantile)
        fprintf(out, "\",quantile=\"%s", quantile);
    fprintf(out, "\"} %s\n", value);
    free(value);
}

static char *at_least_zero(int64_t value, double scale)
{
    return counters_exact(value < 0 ? 0 : value, scale);
}

static char *observed(const struct reading *reading, int64_t value)
{
    return reading->value > 0 ? at_least_zero(value, reading->scale) : xstrdup("NaN");
}

static void put_reading(const struct family *family, const struct reading *reading)
{
    if (reading->polled && isnan(reading->age))
        return;
    if (reading->key.kind == TRACK_GAUGE) {
        put_sample(family, reading, "", NULL, counters_exact(reading->value, reading->scale));
    } else if (reading->key.kind == TRACK_TOTAL) {
        put_sample(family, reading, "_total", NULL, at_least_zero(reading->value, reading->scale));
    } else {
        put_sample(family, reading, "", "0.5", observed(reading, reading->p50));
        put_sample(family, reading, "", "0.9", observed(reading, reading->p90));
        put_sample(family, reading, "", "0.99", observed(reading, reading->p99));
        put_sample(family, reading, "_count", NULL, at_least_zero(reading->value, 1));
        put_sample(family, reading, "_sum", NULL, at_least_zero(reading->sum, reading->scale));
    }
}

static void put_bound(const struct family *family, bool upper)
{
    const char *ending = upper ? "_max" : "_min";
    fprintf(family->out, "# TYPE %s%s gauge\n", family->name, ending);
    for (size_t i = 0; i < family->count; i++) {
        const struct reading *reading = member(family, i);
        put_sample(family, reading, ending, NULL,
                   observed(reading, upper ? reading->max : reading->min));
    }
}

static void put_ages(const struct family *family)
{
    bool announced = false;
    for (size_t i = 0; i < family->count; i++) {
        const struct reading *reading = member(family, i);
        if (!reading->polled || isnan(reading->age))
            continue;
        if (!announced)
            fprintf(family->out, "# TYPE %s_age_seconds gauge\n", family->name);
        announced = true;
        put_sample(family, reading, "_age_seconds", NULL, xformat("%.6f", reading->age));
    }
}

static void put_family(struct family *family, struct interner *taken)
{
    static const char *const types[TRACK_KINDS] = {"gauge", "counter", "summary"};
    const struct reading *first = member(family, 0);
    FILE *out = family->out;
    name_family(family, first, taken);
    fprintf(out, "# TYPE %s %s\n", family->name, types[first->key.kind]);
    if (*family->unit)
        fprintf(out, "# UNIT %s %s\n", family->name, family->unit);
    fprintf(out, "# HELP %s ", family->name);
    put_escaped(out, *first->display_name ? first->display_name : first->key.name);
    putc('\n', out);
    for (size_t i = 0; i < family->count; i++)
        put_reading(family, member(family, i));
    if (first->key.kind == TRACK_DISTRIBUTION) {
        put_bound(family, false);
        put_bound(family, true);
    } else {
        put_ages(family);
    }
    free(family->name);
    free(family->unit);
}

void counters_write_openmetrics(FILE *out, const struct readings *readings)
{
    size_t count = readings->all.count;
    struct code_key *order = xcalloc(count + 1, sizeof *order);
    struct interner families = {0}, taken = {0};
    for (size_t i = 0; i < count; i++) {
        const struct reading *reading = &readings->all.items[i];
        char *key = xformat("%d %s %s", reading->key.kind, reading->key.name, reading->unit);
        order[i] = (struct code_key){intern_id(&families, key, strlen(key)), i};
        free(key);
    }
    code_sort(order, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && order[end].key == order[first].key)
            end++;
        struct family family = {.out = out,
                                .readings = readings->all.items,
                                .members = order + first,
                                .count = end - first};
        put_family(&family, &taken);
    }
    fputs("# EOF\n", out);
    interner_free(&families);
    interner_free(&taken);
    free(order);
}
