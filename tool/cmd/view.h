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
    {"sort", required_argument, NULL, 's'},                                                        \
    FRAME_OPTIONS,                                                                                 \
    FILTER_OPTIONS
/* clang-format on */

#define VIEW_LETTERS "n:" FILTER_LETTERS

#define VIEW_HELP                                                                                  \
    "  --by WHAT          function (default), symbol, line, file, tier, activity, process\n"       \
    "                     or thread\n"                                                             \
    "  --sort WHAT        by self or by total time\n"                                              \
    "  --format FORMAT    table (default), tsv or json\n"                                          \
    "  -n, --limit ROWS   0 for all; a table's default is up to 30 that matter\n" FRAME_HELP       \
        FILTER_HELP

/* Zero is the default. */
struct view {
    struct recording_options recording;
    struct view_options frames;
    struct summary_options summary;
    struct report_style style;
    bool has_limit, has_sort;
};

/* Takes what args_next gave. */
void view_option(const struct args *args, int option, struct view *view);

/* Fills in what follows from the options as a whole. */
void view_settle(struct view *view);

#endif
