/* Writes a summary of a profile, or the change between two. */
#ifndef TOOL_UI_REPORT_H
#define TOOL_UI_REPORT_H

#include "view/comparison.h"
#include "model/summary.h"
#include "ui/table.h"

struct report_style {
    enum table_format format;
    size_t limit;      /* of a comparison's rows, or 0; a summary comes with its rows chosen */
    bool brief;        /* as in struct summary_options */
    const char *title; /* a line above an aligned table, or NULL */
};

void report_write(FILE *out, const struct profile *profile, const struct summary *summary,
                  const struct report_style *style);

void report_write_comparison(FILE *out, const struct comparison *comparison,
                             const struct report_style *style);

#endif
