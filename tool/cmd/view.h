/* The options that `report` and `diff` share. */
#ifndef TOOL_CMD_VIEW_H
#define TOOL_CMD_VIEW_H

#include "cmd/filters.h"
#include "ui/report.h"

/* clang-format off */
#define VIEW_OPTIONS                                                                               \
    {"by", required_argument, NULL, 'b'},                                                          \
    {"format", required_argument, NULL, 'f'},                                                      \
    {"limit", required_argument, NULL, 'n'},                                                       \
    FILTER_OPTIONS
/* clang-format on */

#define VIEW_LETTERS "n:" FILTER_LETTERS

#define VIEW_HELP                                                                                  \
    "  --by WHAT          function (default), symbol, line, tier, process or thread\n"             \
    "  --format FORMAT    table (default), tsv or json\n"                                          \
    "  -n, --limit ROWS   0 for all; a table's default is up to 30 that matter\n" FILTER_HELP

/* Zero is the default. */
struct view {
    struct recording_options recording;
    struct summary_options summary;
    struct report_style style;
    bool has_limit;
};

/* Takes what args_next gave. */
void view_option(const struct args *args, int option, struct view *view);

/* Fills in what follows from the options as a whole. */
void view_settle(struct view *view);

#endif
