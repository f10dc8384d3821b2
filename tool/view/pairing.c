/* Within one version, rows are the same if name and place are. Between versions, the namesakes of a
 * file keep their order, and are aligned at the least cost: a pair costs the unlikeliness of its
 * two counts and a penalty if it moved, and a row that stays alone the unlikeliness of having been
 * missed. So a function that few samples met is never taken for a namesake at another place. */
#include "view/pairing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "base/number_map.h"
#include "base/path.h"

#define MOVE_PENALTY 4.0 /* in standard deviations */

enum {
    ADDRESS_DIGITS = 8,
    SURE_SAMPLES = 20, /* a function with so many is not missed in the other run by chance */
    MOST_CELLS = 1 << 22
};

/* One thing in one version. */
struct item {
    const char *name, *file; /* interned */
    uint32_t line, column, side;
    double samples; /* in the mean of its runs */
    uint32_t number;
    bool is_paired;
};

struct pairing {
    struct interner texts;
    VEC(struct item) items;
    struct number_map shifts; /* by file and distance in lines: a pair has moved so */
};

char *pairing_stable_name(const char *name)
{
    static const char lambda[] = "$$Lambda", decimal[] = "0123456789",
                      hex[] = "0123456789abcdefABCDEF";
    char *stable = xmalloc(strlen(name) + 1), *end = stable;
    for (const char *at = name; *at;) {
        const char *number = at + (*at == '/');
        bool is_hex = strncmp(number, "0x", 2) == 0;
        size_t digits = is_hex ? strspn(number + 2, hex) : *at == '/' ? strspn(number, decimal) : 0;
        if (digits >= ADDRESS_DIGITS - (is_hex ? 0U : 2U)) {
            at = number + digits + (is_hex ? 2 : 0);
        } else if (strncmp(at, lambda, strlen(lambda)) == 0) {
            end = stpcpy(end, lambda);
            at += strlen(lambda);
            at += *at == '$' ? 1 + strspn(at + 1, decimal) : 0;
        } else {
            *end++ = *at++;
        }
    }
    *end = '\0';
    return stable;
}

/* ---- Within a version ---- */

static struct item describe(struct pairing *pairing, const struct summary *summary,
                            const struct summary_row *row)
{
    const struct profile_function *function = row->function;
    const char *name = row->name, *file = "", *tier = "";
    struct item item = {0};
    if (summary->by == BY_FUNCTION || summary->by == BY_SYMBOL) {
        name = function->name;
        file = function->file ? function->file : function->module ? function->module : "";
        tier = summary->by == BY_SYMBOL && row->tier ? row->tier : "";
        item = (struct item){.line = function->line, .column = function->column};
    } else if (summary->by == BY_LINE || summary->by == BY_FILE) {
        name = "";
        file = row->name;
    }
    char *stable = pairing_stable_name(name);
    if (summary->by == BY_PROCESS || summary->by == BY_THREAD) {
        *strrchr(stable, '(') = '\0';
        item.column = row->tid ? row->tid : row->pid; /* which keeps namesakes apart */
    }
    bool has_kind =
        summary->by != BY_PROCESS && summary->by != BY_THREAD && summary->by != BY_ACTIVITY;
    item.name = intern_take(&pairing->texts,
                            xformat("%d %s\n%s", has_kind ? (int)row->kind : 0, stable, tier));
    item.file = intern_take(&pairing->texts, pairing_stable_name(file));
    free(stable);
    return item;
}

/* Tasks of one name are told apart by rank, the busiest first. */
static void rank_task(struct number_map *counts, struct item *item)
{
    item->column = (uint32_t)number_map_get(counts, (uintptr_t)item->name);
    number_map_set(counts, (uintptr_t)item->name, item->column + 1);
}

static uint32_t *find_items(struct pairing *pairing, struct number_map *known,
                            const struct summary *summary, uint32_t side, size_t runs)
{
    uint32_t *items = xcalloc(summary->rows.count, sizeof *items);
    struct number_map task_counts = {0};
    for (size_t i = 0; i < summary->rows.count; i++) {
        struct item item = describe(pairing, summary, &summary->rows.items[i]);
        if (summary->by == BY_PROCESS || summary->by == BY_THREAD)
            rank_task(&task_counts, &item);
        uint64_t key = hash_word(hash_word((uintptr_t)item.name, (uintptr_t)item.file),
                                 hash_word((uint64_t)item.line << 32 | item.column, side));
        if (!number_map_get(known, key)) {
            item.side = side;
            item.number = (uint32_t)pairing->items.count;
            *vec_push(&pairing->items) = item;
            number_map_set(known, key, pairing->items.count);
        }
        items[i] = (uint32_t)number_map_get(known, key) - 1;
        pairing->items.items[items[i]].samples +=
            (double)summary->rows.items[i].total.samples / (double)runs;
    }
    number_map_free(&task_counts);
    return items;
}

/* ---- Between versions ---- */

static uint64_t shift_key(const struct item *old, const struct item *new)
{
    return hash_word((uintptr_t) new->file, (uint64_t) new->line - old->line);
}

static bool is_same_place(const struct item *old, const struct item *new)
{
    return old->line == new->line && old->column == new->column;
}

static double pair_cost(const struct pairing *pairing, const struct item *old,
                        const struct item *new)
{
    double cost = fabs(old->samples - new->samples) / sqrt(old->samples + new->samples);
    if (is_same_place(old, new))
        return cost;
    if (old->line == 0 && new->line == 0) /* tasks of different ranks */
        return INFINITY;
    if (old->column != new->column)
        return cost + 1.5 * MOVE_PENALTY;
    return cost + (number_map_get(&pairing->shifts, shift_key(old, new)) ? 0.1 : MOVE_PENALTY);
}

static void pair(struct pairing *pairing, struct item *old, struct item *new)
{
    old->number = new->number;
    old->is_paired = new->is_paired = true;
    if (old->line != new->line)
        number_map_set(&pairing->shifts, shift_key(old, new), 1);
}

static void align(struct pairing *pairing, struct item **old, size_t old_count, struct item **new,
                  size_t new_count)
{
    /* costs[i * width + j] is the least for old[i...] and new[j...]. */
    size_t width = new_count + 1;
    double *costs = xcalloc((old_count + 1) * width, sizeof *costs);
    for (size_t i = old_count + 1; i-- > 0;) {
        for (size_t j = width; j-- > 0;) {
            double least = i == old_count && j == new_count ? 0 : INFINITY;
            if (i < old_count)
                least = sqrt(old[i]->samples) + costs[(i + 1) * width + j];
            if (j < new_count)
                least = fmin(least, sqrt(new[j]->samples) + costs[i * width + j + 1]);
            if (i < old_count && j < new_count)
                least = fmin(least,
                             pair_cost(pairing, old[i], new[j]) + costs[(i + 1) * width + j + 1]);
            costs[i * width + j] = least;
        }
    }
    for (size_t i = 0, j = 0; i < old_count && j < new_count;) {
        double paired = pair_cost(pairing, old[i], new[j]) + costs[(i + 1) * width + j + 1];
        if (paired <= costs[i * width + j] + 1e-9)
            pair(pairing, old[i++], new[j++]);
        else if (sqrt(old[i]->samples) + costs[(i + 1) * width + j] <= costs[i * width + j] + 1e-9)
            i++;
        else
            j++;
    }
    free(costs);
}

static int compare_places(const struct item *a, const struct item *b)
{
    return number_compare((uint64_t)a->line << 32 | a->column, (uint64_t)b->line << 32 | b->column);
}

/* Namesakes in one file, the old ones first, each side by place. */
static void pair_group(struct pairing *pairing, struct item **group, size_t count)
{
    size_t old_count = 0;
    while (old_count < count && group[old_count]->side == 0)
        old_count++;
    struct item **new = group + old_count;
    size_t new_count = count - old_count;
    if (old_count == 1 && new_count == 1 && group[0]->line &&
        fmax(group[0]->samples, new[0]->samples) >= (double)SURE_SAMPLES &&
        !strstr(new[0]->name, "anonymous")) {
        pair(pairing, group[0], new[0]);
    } else if (old_count * new_count <= MOST_CELLS) {
        align(pairing, group, old_count, new, new_count);
    } else {
        for (size_t i = 0, j = 0; i < old_count && j < new_count;) {
            int order = compare_places(group[i], new[j]);
            if (order == 0)
                pair(pairing, group[i], new[j]);
            i += order <= 0;
            j += order >= 0;
        }
    }
}

static int compare_groups(const struct item *a, const struct item *b)
{
    int order = number_compare((uintptr_t)a->name, (uintptr_t)b->name);
    return order ? order : number_compare((uintptr_t)a->file, (uintptr_t)b->file);
}

static int compare_items(const void *left, const void *right)
{
    const struct item *a = *(struct item *const *)left, *b = *(struct item *const *)right;
    int order = compare_groups(a, b);
    order = order ? order : number_compare(a->side, b->side);
    order = order ? order : compare_places(a, b);
    return order ? order : number_compare(a->number, b->number);
}

static void pair_the_rest(struct pairing *pairing)
{
    struct item **rest = xcalloc(pairing->items.count, sizeof *rest);
    size_t count = 0;
    for (size_t i = 0; i < pairing->items.count; i++)
        if (!pairing->items.items[i].is_paired)
            rest[count++] = &pairing->items.items[i];
    qsort(rest, count, sizeof *rest, compare_items);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_groups(rest[first], rest[end]) == 0)
            end++;
        pair_group(pairing, rest + first, end - first);
    }
    free(rest);
}

/* A file in a folder that only one version has goes by its base name, since it may have moved. */
static void shorten_moved_paths(struct pairing *pairing)
{
    struct number_map sides = {0}; /* a bit for each version that has the folder */
    uint64_t *folders = xcalloc(pairing->items.count, sizeof *folders);
    for (size_t i = 0; i < pairing->items.count; i++) {
        const struct item *item = &pairing->items.items[i];
        folders[i] = hash_bytes(0, item->file, (size_t)(path_base_name(item->file) - item->file));
        number_map_set(&sides, folders[i], number_map_get(&sides, folders[i]) | 1U << item->side);
    }
    for (size_t i = 0; i < pairing->items.count; i++) {
        struct item *item = &pairing->items.items[i];
        if (number_map_get(&sides, folders[i]) != 3)
            item->file = intern(&pairing->texts, path_base_name(item->file));
    }
    free(folders);
    number_map_free(&sides);
}

size_t pairing_number_rows(const struct summary *summaries, size_t count, size_t old_count,
                           uint32_t **numbers)
{
    struct pairing pairing = {0};
    struct number_map known = {0};
    vec_reserve(&pairing.items, 1);
    for (size_t run = 0; run < count; run++)
        numbers[run] = find_items(&pairing, &known, &summaries[run], run >= old_count,
                                  run < old_count ? old_count : count - old_count);
    shorten_moved_paths(&pairing);
    pair_the_rest(&pairing);
    if (pairing.shifts.items.count) /* now that it is known how far code has moved */
        pair_the_rest(&pairing);
    for (size_t run = 0; run < count; run++)
        for (size_t i = 0; i < summaries[run].rows.count; i++)
            numbers[run][i] = pairing.items.items[numbers[run][i]].number;
    size_t bound = pairing.items.count;
    free(pairing.items.items);
    number_map_free(&known);
    number_map_free(&pairing.shifts);
    interner_free(&pairing.texts);
    return bound;
}
