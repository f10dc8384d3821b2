#include "view/comparison.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "base/number_map.h"
#include "view/pairing.h"

enum {
    /* A call is one version's own if it has so many samples there, and so many times the other's.
     */
    OWN_CALL_SAMPLES = 10,
    OWN_CALL_FACTOR = 20
};

const char *const verdict_names[] = {"same", "noise", "slower", "faster"};

/* A row in one run. */
struct measure {
    struct amount self, total, caused;
};

struct runs {
    const struct summary *summaries;
    size_t count, old_count;
    bool same_unit;
    uint32_t **numbers; /* of each run's rows */
    size_t row_count;
    struct measure *measures;       /* by row, then by run */
    struct number_map calls[SIDES]; /* a caller's and a callee's number -> samples */
};

static enum side side_of(const struct runs *runs, size_t run)
{
    return run < runs->old_count ? SIDE_OLD : SIDE_NEW;
}

static size_t runs_of(const struct runs *runs, enum side side)
{
    return number_max(side == SIDE_OLD ? runs->old_count : runs->count - runs->old_count, 1);
}

/* ---- Judging ---- */

/* Student's t for 95%, since a spread that few runs show is itself uncertain. */
static double deviations_for(size_t runs)
{
    static const double by_runs[] = {2, 2, 2, 12.7, 4.3, 3.2, 2.8, 2.6, 2.4, 2.4, 2.3, 2.3, 2.2};
    return runs < COUNT_OF(by_runs) ? by_runs[runs] : 2.1;
}

/* `amounts` has one for each run. Sampling is a counting process, so the variance of a count is
 * about the count itself. Several runs also show how much they vary themselves. */
static struct change judge(const struct runs *runs, const struct amount *amounts)
{
    struct change change = {0};
    double squares[SIDES] = {0}, sampling = 0, spread = 0;
    for (size_t run = 0; run < runs->count; run++) {
        enum side side = side_of(runs, run);
        double count = (double)runs_of(runs, side), samples = (double)amounts[run].samples;
        double value = runs->same_unit ? (double)amounts[run].weight
                                       : amount_percent(amounts[run], runs->summaries[run].all);
        change.values[side] += value / count;
        change.samples[side] += samples / count;
        squares[side] += value * value / count;
        sampling += value * value / fmax(1, samples) / (count * count);
    }
    for (enum side side = SIDE_OLD; side < SIDES; side++)
        if (runs_of(runs, side) > 1)
            spread += fmax(0, squares[side] - change.values[side] * change.values[side]) /
                      (double)(runs_of(runs, side) - 1);
    double size = change_size(&change);
    double noise = fmax(2 * sqrt(sampling), deviations_for(runs->count) * sqrt(spread));
    change.verdict = size == 0             ? VERDICT_SAME
                     : fabs(size) <= noise ? VERDICT_NOISE
                     : size > 0            ? VERDICT_SLOWER
                                           : VERDICT_FASTER;
    return change;
}

/* ---- Calls that only one version makes ---- */

/* The number of each stack's innermost function, or PROFILE_NONE if no sample has it. */
static uint32_t *number_stacks(const struct runs *runs, size_t run)
{
    const struct summary *summary = &runs->summaries[run];
    const struct profile *profile = summary->profile;
    uint32_t *functions = xcalloc(profile->functions.count, sizeof *functions);
    uint32_t *stacks = xcalloc(profile->stacks.count, sizeof *stacks);
    bool *used = profile_used_stacks(profile);
    for (size_t i = 0; i < summary->rows.count; i++)
        functions[summary->rows.items[i].function - profile->functions.items] =
            runs->numbers[run][i];
    for (uint32_t i = 0; i < profile->stacks.count; i++)
        stacks[i] = used[i] ? functions[profile_stack_symbol(profile, i)->function] : PROFILE_NONE;
    free(used);
    free(functions);
    return stacks;
}

static void count_calls(struct runs *runs, size_t run)
{
    const struct profile *profile = runs->summaries[run].profile;
    struct number_map *calls = &runs->calls[side_of(runs, run)];
    uint32_t *numbers = number_stacks(runs, run);
    uint64_t *samples = xcalloc(profile->stacks.count, sizeof *samples);
    for (size_t i = 0; i < profile->samples.count; i++)
        samples[profile->samples.items[i].stack]++;
    for (size_t i = profile->stacks.count; i-- > 0;) {
        uint32_t caller = profile->stacks.items[i].caller;
        if (caller == PROFILE_NONE || samples[i] == 0)
            continue;
        uint64_t call = (uint64_t)numbers[caller] << 32 | numbers[i];
        number_map_set(calls, call, number_map_get(calls, call) + samples[i]);
        samples[caller] += samples[i];
    }
    free(samples);
    free(numbers);
}

static bool is_own_call(const struct runs *runs, enum side side, uint32_t caller, uint32_t callee)
{
    uint64_t call = (uint64_t)caller << 32 | callee;
    uint64_t here = number_map_get(&runs->calls[side], call) / runs_of(runs, side);
    uint64_t there = number_map_get(&runs->calls[!side], call) / runs_of(runs, !side);
    return here >= OWN_CALL_SAMPLES && here >= OWN_CALL_FACTOR * there;
}

static void add_causes(struct runs *runs, size_t run)
{
    const struct summary *summary = &runs->summaries[run];
    const struct profile *profile = summary->profile;
    uint32_t *numbers = number_stacks(runs, run);
    uint32_t *causes = xcalloc(profile->stacks.count, sizeof *causes); /* plus one */
    for (size_t i = 0; i < profile->stacks.count; i++) {
        uint32_t caller = profile->stacks.items[i].caller;
        if (caller == PROFILE_NONE || numbers[i] == PROFILE_NONE)
            continue;
        causes[i] = causes[caller];
        if (!causes[i] && is_own_call(runs, side_of(runs, run), numbers[caller], numbers[i]))
            causes[i] = numbers[caller] + 1;
    }
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        size_t row = causes[sample->stack] ? causes[sample->stack] - 1 : numbers[sample->stack];
        amount_add(&runs->measures[row * runs->count + run].caused,
                   summary_amount(summary, sample));
    }
    free(causes);
    free(numbers);
}

/* ---- Rows ---- */

static void measure_rows(struct runs *runs, struct comparison_row *rows)
{
    bool by_function = runs->summaries[0].by == BY_FUNCTION;
    for (size_t run = 0; run < runs->count; run++) {
        const struct summary *summary = &runs->summaries[run];
        for (size_t i = summary->rows.count; i-- > 0;) {
            const struct summary_row *row = &summary->rows.items[i];
            struct measure *measure = &runs->measures[runs->numbers[run][i] * runs->count + run];
            rows[runs->numbers[run][i]] = (struct comparison_row){.summary = summary, .row = row};
            amount_add(&measure->self, row->self);
            amount_add(&measure->total, row->total);
            if (!by_function)
                measure->caused = measure->self;
        }
        if (by_function)
            count_calls(runs, run);
    }
    for (size_t run = 0; by_function && run < runs->count; run++)
        add_causes(runs, run);
}

static void judge_row(const struct runs *runs, size_t number, struct comparison_row *row,
                      struct amount *amounts)
{
    const struct measure *measures = &runs->measures[number * runs->count];
    for (size_t run = 0; run < runs->count; run++) {
        amounts[run] = measures[run].self;
        amounts[runs->count + run] = measures[run].total;
        amounts[2 * runs->count + run] = measures[run].caused;
    }
    row->self = judge(runs, amounts);
    row->total = judge(runs, amounts + runs->count);
    row->caused = judge(runs, amounts + 2 * runs->count);
}

static double rank_of(const struct comparison_row *row, enum comparison_order order)
{
    double self = fabs(change_size(&row->self));
    if (order == ORDER_BY_CAUSE) /* the callee follows the function that began to call it */
        return fmax(fabs(change_size(&row->caused)), self / 2);
    return order == ORDER_BY_SELF ? self : fabs(change_size(&row->total));
}

static int by_change(const void *left, const void *right, void *context)
{
    const struct comparison_row *a = left, *b = right;
    enum comparison_order order = *(const enum comparison_order *)context;
    if (rank_of(a, order) == rank_of(b, order))
        order = order == ORDER_BY_TOTAL ? ORDER_BY_SELF : ORDER_BY_TOTAL;
    double first = rank_of(a, order), second = rank_of(b, order);
    return first == second ? strcmp(a->row->name, b->row->name) : first > second ? -1 : 1;
}

static bool have_same_unit(const struct summary *summaries, size_t count)
{
    const struct profile_event *first = summaries[0].event;
    for (size_t i = 0; i < count; i++) {
        const struct profile_event *event = summaries[i].event;
        if (!first || !event ||
            !((first->counts_time && event->counts_time) || strcmp(first->name, event->name) == 0))
            return false;
    }
    return true;
}

struct comparison comparison_make(const struct summary *summaries, size_t count, size_t old_count,
                                  enum comparison_order order)
{
    struct runs runs = {summaries, count, old_count, have_same_unit(summaries, count),
                        .numbers = xcalloc(count, sizeof *runs.numbers)};
    struct comparison comparison = {{summaries, summaries + old_count},
                                    {old_count, count - old_count},
                                    .same_unit = runs.same_unit};
    runs.row_count = pairing_number_rows(summaries, count, old_count, runs.numbers);
    runs.measures = xcalloc(runs.row_count * count, sizeof *runs.measures);
    struct comparison_row *rows = xcalloc(runs.row_count, sizeof *rows);
    struct amount *amounts = xcalloc(3 * count, sizeof *amounts);
    measure_rows(&runs, rows);
    vec_reserve(&comparison.rows, 1);
    for (size_t i = 0; i < runs.row_count; i++) {
        if (rows[i].row) {
            judge_row(&runs, i, &rows[i], amounts);
            *vec_push(&comparison.rows) = rows[i];
        }
    }
    qsort_r(comparison.rows.items, comparison.rows.count, sizeof *comparison.rows.items, by_change,
            &order);
    for (size_t run = 0; run < count; run++) {
        amounts[run] = summaries[run].all;
        free(runs.numbers[run]);
    }
    comparison.all = judge(&runs, amounts);
    number_map_free(&runs.calls[SIDE_OLD]);
    number_map_free(&runs.calls[SIDE_NEW]);
    free(amounts);
    free(rows);
    free(runs.measures);
    free(runs.numbers);
    return comparison;
}

enum verdict comparison_row_verdict(const struct comparison_row *row)
{
    if (row->self.verdict > VERDICT_NOISE)
        return row->self.verdict;
    return row->total.verdict > VERDICT_NOISE ? row->total.verdict : row->self.verdict;
}

double comparison_growth(const struct comparison *comparison)
{
    const double *values = comparison->all.values;
    return values[SIDE_OLD] > 0 ? 100 * (values[SIDE_NEW] / values[SIDE_OLD] - 1) : 0;
}
