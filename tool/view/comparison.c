/* Between two runs pids differ, sources move to other folders and functions to other lines. So rows
 * are paired in rounds, each by a looser key than the one before. */
#include "view/comparison.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"

enum likeness {
    SAME_PLACE,
    SAME_LINE, /* in a file of the same base name */
    SAME_FILE,
    LIKENESSES
};

static char *key_of(const struct summary *summary, const struct summary_row *row,
                    enum likeness likeness)
{
    const struct profile_function *function = row->function;
    int kind = (int)row->kind;
    if (summary->by == BY_PROCESS || summary->by == BY_THREAD)
        return xstrndup(row->name, (size_t)(strrchr(row->name, '(') - row->name));
    if (summary->by == BY_TIER || (summary->by != BY_FUNCTION && likeness == SAME_PLACE))
        return xformat("%d %s", kind, row->name);
    if (summary->by == BY_LINE)
        return xformat("%d %s", kind, path_base_name(row->name));
    const char *file = function->file ? function->file : function->module ? function->module : "";
    const char *tier = summary->by == BY_SYMBOL && row->tier ? row->tier : "";
    return xformat("%d %s\n%s\n%s:%u", kind, function->name, tier,
                   likeness == SAME_PLACE ? file : path_base_name(file),
                   likeness == SAME_FILE ? 0 : function->line);
}

static uint32_t key_id(struct interner *keys, const struct summary *summary, size_t row,
                       enum likeness likeness)
{
    char *key = key_of(summary, &summary->rows.items[row], likeness);
    uint32_t id = intern_id(keys, key, strlen(key));
    free(key);
    return id;
}

/* The comparison has the new rows. Of several with one key, the heaviest are paired first. */
static void pair_rows(struct comparison *comparison, bool *old_paired, enum likeness likeness)
{
    const struct summary *old = comparison->old, *new = comparison->new;
    struct interner keys = {0};
    /* For each key, a list of the old rows that are still free; numbers count from 1. */
    size_t *first = xcalloc(old->rows.count + new->rows.count, sizeof *first);
    size_t *next = xcalloc(old->rows.count, sizeof *next);
    for (size_t i = old->rows.count; i-- > 0;) {
        if (old_paired[i])
            continue;
        uint32_t key = key_id(&keys, old, i, likeness);
        next[i] = first[key];
        first[key] = i + 1;
    }
    for (size_t i = 0; i < new->rows.count; i++) {
        struct comparison_row *row = &comparison->rows.items[i];
        if (row->old_total.samples)
            continue;
        uint32_t key = key_id(&keys, new, i, likeness);
        if (!first[key])
            continue;
        size_t partner = first[key] - 1;
        first[key] = next[partner];
        old_paired[partner] = true;
        row->old_self = old->rows.items[partner].self;
        row->old_total = old->rows.items[partner].total;
    }
    free(next);
    free(first);
    interner_free(&keys);
}

double comparison_change(const struct comparison *comparison, struct amount old, struct amount new)
{
    if (comparison->same_unit)
        return (double)new.weight - (double)old.weight;
    return amount_percent(new, comparison->new->all) - amount_percent(old, comparison->old->all);
}

static int by_change(const void *left, const void *right, void *comparison)
{
    const struct comparison_row *a = left, *b = right;
    double first = fabs(comparison_change(comparison, a->old_self, a->new_self));
    double second = fabs(comparison_change(comparison, b->old_self, b->new_self));
    if (first == second) {
        first = fabs(comparison_change(comparison, a->old_total, a->new_total));
        second = fabs(comparison_change(comparison, b->old_total, b->new_total));
    }
    return first == second ? strcmp(a->row->name, b->row->name) : first > second ? -1 : 1;
}

static bool same_unit(const struct profile_event *a, const struct profile_event *b)
{
    return a && b && ((a->counts_time && b->counts_time) || strcmp(a->name, b->name) == 0);
}

struct comparison comparison_make(const struct summary *old, const struct summary *new)
{
    struct comparison comparison = {
        .old = old, .new = new, .same_unit = same_unit(old->event, new->event)};
    vec_reserve(&comparison.rows, new->rows.count);
    for (size_t i = 0; i < new->rows.count; i++) {
        const struct summary_row *row = &new->rows.items[i];
        *vec_push(&comparison.rows) = (struct comparison_row){
            .summary = new, .row = row, .new_self = row->self, .new_total = row->total};
    }
    bool *old_paired = xcalloc(old->rows.count, sizeof *old_paired);
    for (enum likeness likeness = SAME_PLACE; likeness < LIKENESSES; likeness++)
        pair_rows(&comparison, old_paired, likeness);
    for (size_t i = 0; i < old->rows.count; i++) {
        const struct summary_row *row = &old->rows.items[i];
        if (!old_paired[i])
            *vec_push(&comparison.rows) = (struct comparison_row){
                .summary = old, .row = row, .old_self = row->self, .old_total = row->total};
    }
    free(old_paired);
    qsort_r(comparison.rows.items, comparison.rows.count, sizeof *comparison.rows.items, by_change,
            &comparison);
    return comparison;
}
