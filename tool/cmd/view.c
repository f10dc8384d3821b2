#include "cmd/view.h"

enum {
    TABLE_ROWS = 30
};

void view_option(const struct args *args, int option, struct view *view)
{
    if (option == 'b') {
        view->summary.by = (enum summary_by)args_choice(args, "--by", summary_by_names, BY_COUNT);
    } else if (option == 'f') {
        view->style.format =
            (enum table_format)args_choice(args, "--format", table_format_names, TABLE_FORMATS);
    } else if (option == 'n') {
        view->style.limit = (size_t)args_integer(args, "--limit", 0, INT32_MAX);
        view->has_limit = true;
    } else {
        filter_option(args, option, &view->recording);
    }
}

void view_settle(struct view *view)
{
    if (!view->has_limit && view->style.format == TABLE_ALIGNED) {
        view->style.limit = TABLE_ROWS;
        view->style.brief = true;
    }
    if (view->summary.by == BY_LINE)
        view->recording.jit_lines = view->recording.native_lines = true;
}
