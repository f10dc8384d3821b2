/* Writes a summary of a profile, or the change between two. */
#ifndef TOOL_UI_REPORT_H
#define TOOL_UI_REPORT_H

#include "model/summary.h"
#include "ui/table.h"
#include "view/comparison.h"

struct report_style {
    enum table_format format;
    size_t limit;      /* of a comparison's rows, or 0; a summary comes with its rows chosen */
    bool brief;        /* as in struct summary_options */
    bool is_program;   /* the profile shows the program's view */
    bool is_whole_run; /* no filter has left out part of its time */
    double fail_above; /* the growth in percent that fails a comparison; negative for none */
    const char *title; /* a line above an aligned table, or NULL */
};

void report_write(FILE *out, const struct summary *summary, const struct report_style *style);

/* Whether the new version is slower by more than `fail_above`, and by more than the noise. */
bool report_comparison_fails(const struct comparison *comparison, const struct report_style *style);

void report_write_comparison(FILE *out, const struct comparison *comparison,
                             const struct report_style *style);

#endif
