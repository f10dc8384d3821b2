/* Reads several recordings as one, for `report`. They are read one at a time, so memory follows the
 * samples and distinct stacks, and not the number of recordings. */
#ifndef TOOL_CMD_REPORT_MANY_H
#define TOOL_CMD_REPORT_MANY_H

#include "cmd/view.h"
#include "jitfiles/period_names.h"
#include "model/profile_merge.h"

/* Zero is empty. */
struct many {
    struct profile_merge merge;
    VEC(struct recording *) held; /* those whose code the sum points to */
    struct recording *worst;      /* the one with most unnamed samples */
    bool holds_worst;
    size_t most_unnamed;
};

/* The recordings that the operands stand for. A folder of `record --every` stands for its finished
 * periods, and no operand for those of the default folder. */
period_paths many_find(char *const *operands, size_t count);

/* Applies the view to each, and adds it up. False after an error. */
bool many_load(struct many *many, const period_paths *paths, struct view *view);

/* One recording's warnings stand for those of all. */
void many_explain(const struct many *many);

void many_free(struct many *many);

#endif
