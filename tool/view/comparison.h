/* What changed between two versions of a program, each recorded once or several times. */
#ifndef TOOL_VIEW_COMPARISON_H
#define TOOL_VIEW_COMPARISON_H

#include "model/summary.h"

enum side {
    SIDE_OLD,
    SIDE_NEW,
    SIDES
};

enum verdict {
    VERDICT_SAME,
    VERDICT_NOISE,
    VERDICT_SLOWER,
    VERDICT_FASTER
};

extern const char *const verdict_names[];

/* One quantity in both versions, as the mean of their runs. Values are weights if the versions
 * count the same thing, and otherwise percentages of each run. */
struct change {
    double values[SIDES], samples[SIDES];
    enum verdict verdict;
};

static inline double change_size(const struct change *change)
{
    return change->values[SIDE_NEW] - change->values[SIDE_OLD];
}

struct comparison_row {
    const struct summary *summary; /* the newest that has the row */
    const struct summary_row *row;
    struct change self, total;
    /* Self, but with the time of a call that only one version makes counted as its caller's. */
    struct change caused;
};

enum comparison_order {
    ORDER_BY_CAUSE,
    ORDER_BY_SELF,
    ORDER_BY_TOTAL
};

struct comparison {
    const struct summary *summaries[SIDES];
    size_t runs[SIDES];
    bool same_unit;
    struct change all;
    VEC(struct comparison_row) rows; /* the greatest change first */
};

/* The first `old_count` summaries are the old version's. All must be by the same thing, and outlive
 * the result. free(rows.items) releases it. */
struct comparison comparison_make(const struct summary *summaries, size_t count, size_t old_count,
                                  enum comparison_order order);

/* That of its self time or, if that is no more than noise, of its total. */
enum verdict comparison_row_verdict(const struct comparison_row *row);

/* By how many percent the new version's runs take more. */
double comparison_growth(const struct comparison *comparison);

#endif
