#include "ui/overview.h"

#include <stdlib.h>

#include "base/number.h"
#include "base/text.h"

#define LEAST_PERCENT 0.5
#define SHORTEST_WAIT 5e8 /* nanoseconds; a brief run waits for its own start */

struct share {
    const char *name;
    struct amount amount;
};

static int by_weight(const void *left, const void *right)
{
    const struct share *a = left, *b = right;
    return number_compare(b->amount.weight, a->amount.weight);
}

static void put_shares(FILE *out, const char *title, const struct share *shares, size_t count,
                       struct amount whole)
{
    const char *before = title;
    for (size_t i = 0; i < count; i++) {
        if (amount_percent(shares[i].amount, whole) < LEAST_PERCENT)
            continue;
        fprintf(out, "%s%.0f%% ", before, amount_percent(shares[i].amount, whole));
        text_put(out, shares[i].name);
        before = ", ";
    }
    if (before != title)
        putc('\n', out);
}

static bool counts_time(const struct summary *summary)
{
    return summary->event && summary->event->counts_time;
}

void overview_put_length(FILE *out, const struct summary *summary, bool is_whole_run)
{
    if (is_whole_run && counts_time(summary))
        fprintf(out, " in a run of %.2f s", (double)summary->profile->run_length / 1e9);
    putc('\n', out);
}

void overview_put_shares(FILE *out, const struct summary *summary)
{
    const struct profile *profile = summary->profile;
    struct share activities[ACTIVITIES], *tiers = xcalloc(profile->tiers.count, sizeof *tiers);
    for (size_t i = 0; i < ACTIVITIES; i++)
        activities[i] = (struct share){.name = activity_names[i]};
    for (size_t i = 0; i < profile->tiers.count; i++)
        tiers[i].name = profile->tiers.items[i];
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        struct amount amount = summary_amount(summary, sample);
        amount_add(&activities[sample->activity].amount, amount);
        if (sample->activity == ACTIVITY_PROGRAM)
            amount_add(&tiers[profile_stack_symbol(profile, sample->stack)->tier].amount, amount);
    }
    qsort(tiers, profile->tiers.count, sizeof *tiers, by_weight);
    put_shares(out, "Time:    ", activities, ACTIVITIES, summary->all);
    put_shares(out, "Program: ", tiers, profile->tiers.count, activities[ACTIVITY_PROGRAM].amount);
    free(tiers);
}

static bool has_waits(const struct profile *profile)
{
    for (size_t i = 0; i < profile->symbols.count; i++)
        if (profile->symbols.items[i].role == ROLE_WAITING)
            return true;
    return false;
}

void overview_put_kinds(FILE *out, const struct summary *summary)
{
    const struct profile *profile = summary->profile;
    struct amount waiting = {0};
    for (size_t i = 0, count = has_waits(profile) ? profile->samples.count : 0; i < count; i++)
        if (profile_stack_symbol(profile, profile->samples.items[i].stack)->role == ROLE_WAITING)
            amount_add(&waiting, summary_amount(summary, &profile->samples.items[i]));
    const char *separator = ": ";
    for (enum frame_kind kind = 0; kind < FRAME_KINDS; kind++) {
        struct amount amount = summary->kinds[kind];
        if (kind == FRAME_KERNEL)
            amount =
                (struct amount){amount.samples - waiting.samples, amount.weight - waiting.weight};
        if (!amount.samples)
            continue;
        fprintf(out, "%s%.1f%% %s", separator, amount_percent(amount, summary->all),
                frame_kind_name(kind));
        separator = ", ";
    }
    if (waiting.samples)
        fprintf(out, "%s%.1f%% waiting", separator, amount_percent(waiting, summary->all));
    putc('\n', out);
}

void overview_put_waiting(FILE *out, const struct summary *summary)
{
    double run = (double)summary->profile->run_length, busy = (double)summary->all.weight;
    if (counts_time(summary) && busy < run / 2 && run - busy > SHORTEST_WAIT &&
        !has_waits(summary->profile))
        fprintf(out,
                "It waited for %.0f%% of the run. Unless that was for a CPU, `jitscope record "
                "--wall` shows where\n",
                100 - 100 * busy / run);
}
