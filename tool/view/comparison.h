/* Pairs the rows of two summaries. */
#ifndef TOOL_VIEW_COMPARISON_H
#define TOOL_VIEW_COMPARISON_H

#include "model/summary.h"

struct comparison_row {
    const struct summary *summary; /* the newer one that has the row */
    const struct summary_row *row;
    struct amount old_self, new_self, old_total, new_total;
};

struct comparison {
    const struct summary *old, *new;
    /* Weights are compared if both count the same thing; otherwise shares of the whole are. */
    bool same_unit;
    VEC(struct comparison_row) rows; /* the greatest change in self first */
};

/* Both must be by the same thing, and outlive the result. free(rows.items) releases it. */
struct comparison comparison_make(const struct summary *old, const struct summary *new);

/* In weights if the unit is the same, else in percentage points. */
double comparison_change(const struct comparison *comparison, struct amount old, struct amount new);

#endif
