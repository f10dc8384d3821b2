#include <stdlib.h>

#include "base/message.h"
#include "cmd/commands.h"
#include "cmd/view.h"
#include "diagnose/explain.h"

static const char help[] =
    "Usage: jitscope diff [OPTION...] OLD NEW\n\n"
    "Shows what got slower or faster between two recordings, the greatest change in self time\n"
    "first. The options apply to both.\n\n" VIEW_HELP "\n"
    "Example:\n"
    "  jitscope record -o before -- node app.js\n"
    "  jitscope record -o after -- node app.js\n"
    "  jitscope diff before after\n";

static void show(struct recording *old, struct recording *new, const struct view *view)
{
    struct summary before = summary_make(recording_profile(old), &view->summary);
    struct summary after = summary_make(recording_profile(new), &view->summary);
    struct comparison comparison = comparison_make(&before, &after);
    report_write_comparison(stdout, &comparison, &view->style);
    free(comparison.rows.items);
    summary_free(&before);
    summary_free(&after);
    recording_explain_as(old, "old");
    recording_explain_as(new, "new");
}

int cmd_diff(int argc, char **argv)
{
    static const struct option options[] = {VIEW_OPTIONS, {0}};
    const struct args args = {argc, argv, help, VIEW_LETTERS, options};
    struct view view = {0};
    for (int option; (option = args_next(&args)) != -1;)
        view_option(&args, option, &view);
    args_operands(&args, 2, 2, optind < argc ? "NEW" : "OLD");
    view_settle(&view);

    struct recording *old = recording_load(argv[optind], &view.recording);
    struct recording *new = old ? recording_load(argv[optind + 1], &view.recording) : NULL;
    int status = new ? STATUS_OK : STATUS_FAILED;
    if (new)
        show(old, new, &view);
    recording_free(old);
    recording_free(new);
    return status;
}
