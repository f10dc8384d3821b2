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
    } else if (option == 's') {
        static const char *const orders[] = {"self", "total"};
        view->summary.by_total = args_choice(args, "--sort", orders, COUNT_OF(orders));
        view->has_sort = true;
    } else if (!frame_option(args, option, &view->frames)) {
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
    /* These options ask about the machine's frames, or have their own way to credit time. */
    view->frames.for_people = view->style.format == TABLE_ALIGNED &&
                              view->summary.by != BY_SYMBOL && !view->recording.credit_jit;
    view->frames.needs_activity = view->summary.by == BY_ACTIVITY;
    const struct recording_options *filters = &view->recording;
    view->style.is_whole_run = !filters->pids.count && !filters->tids.count &&
                               !filters->thread_name && !filters->from && !filters->until &&
                               !view->frames.focus && !view->frames.hide;
}
