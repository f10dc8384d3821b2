#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/message.h"
#include "cmd/commands.h"
#include "cmd/view.h"
#include "diagnose/explain.h"

static const char help[] =
    "Usage: jitscope diff [OPTION...] OLD NEW\n"
    "       jitscope diff [OPTION...] OLD... -- NEW...\n\n"
    "Shows what got slower or faster between two recordings, the greatest change first. Several\n"
    "recordings of each version also show how much the runs vary. The options apply to all.\n\n"
    "  --fail-above PERCENT  exit with 1 if the run got slower by more than that, and by more "
    "than\n"
    "                     the noise\n" VIEW_HELP "\n"
    "Examples:\n"
    "  jitscope record -o before -- node app.js\n"
    "  jitscope record -o after -- node app.js\n"
    "  jitscope diff before after\n"
    "  jitscope diff --fail-above 5 main.* -- branch.*\n";

struct versions {
    char **paths;
    size_t count, old_count;
};

static double parse_percent(void)
{
    char *end;
    double percent = strtod(optarg, &end);
    if (end == optarg || (*end && strcmp(end, "%") != 0) || !isfinite(percent) || percent < 0)
        exit(message_usage("diff", "--fail-above takes a percentage such as 5 or 2.5, not '%s'",
                           optarg));
    return percent;
}

static struct versions parse(int argc, char **argv, struct view *view)
{
    static const struct option options[] = {
        VIEW_OPTIONS, {"fail-above", required_argument, NULL, 'a'}, {0}};
    const struct args args = {argc, argv, help, VIEW_LETTERS, options};
    size_t after_dashes = 0; /* counted first, since getopt moves the words */
    for (int i = argc - 1; i > 0; i--)
        if (strcmp(argv[i], "--") == 0)
            after_dashes = (size_t)(argc - i - 1);
    for (int option; (option = args_next(&args)) != -1;) {
        if (option == 'a')
            view->style.fail_above = parse_percent();
        else
            view_option(&args, option, view);
    }
    size_t count = (size_t)(argc - optind);
    if (after_dashes > 0 && after_dashes < count)
        return (struct versions){argv + optind, count, count - after_dashes};
    if (count > 2)
        exit(message_usage("diff",
                           "'%s' is one recording too many; to compare several, put -- between the "
                           "old and the new",
                           argv[optind + 2]));
    args_operands(&args, 2, 2, optind < argc ? "NEW" : "OLD");
    return (struct versions){argv + optind, 2, 1};
}

static int judge(const struct comparison *comparison, const struct view *view)
{
    if (view->style.fail_above >= 0 && !comparison->same_unit)
        return message_fail("--fail-above needs recordings of one event, each with samples; record "
                            "them alike, or choose one with --event");
    if (!report_comparison_fails(comparison, &view->style))
        return STATUS_OK;
    return message_fail("the run got slower by %.1f%%, which is above %g%%",
                        comparison_growth(comparison), view->style.fail_above);
}

/* An older recording may lack the program's view, and all must show the same frames. */
static void choose_frames(struct recording **recordings, size_t count, struct view *view)
{
    view->style.is_program = true;
    for (size_t i = 0; i < count; i++)
        view->style.is_program &= view_is_program(recording_profile(recordings[i]), &view->frames);
    if (!view->style.is_program)
        view->frames.frames = FRAMES_ALL;
}

static int show(struct recording **recordings, const struct versions *versions, struct view *view)
{
    struct summary *summaries = xcalloc(versions->count, sizeof *summaries);
    choose_frames(recordings, versions->count, view);
    for (size_t i = 0; i < versions->count; i++) {
        view_apply(recording_profile(recordings[i]), &view->frames);
        summaries[i] = summary_make(recording_profile(recordings[i]), &view->summary);
    }
    enum comparison_order order = view->summary.by_total ? ORDER_BY_TOTAL : ORDER_BY_SELF;
    if (!view->has_sort && view->style.format == TABLE_ALIGNED)
        order = ORDER_BY_CAUSE;
    struct comparison comparison =
        comparison_make(summaries, versions->count, versions->old_count, order);
    report_write_comparison(stdout, &comparison, &view->style);
    for (size_t i = 0; i < versions->count; i++)
        recording_explain_as(recordings[i], i < versions->old_count ? "old" : "new");
    int status = judge(&comparison, view);
    free(comparison.rows.items);
    for (size_t i = 0; i < versions->count; i++)
        summary_free(&summaries[i]);
    free(summaries);
    return status;
}

int cmd_diff(int argc, char **argv)
{
    struct view view = {.style.fail_above = -1};
    struct versions versions = parse(argc, argv, &view);
    view_settle(&view);

    struct recording **recordings = xcalloc(versions.count, sizeof *recordings);
    size_t loaded = 0;
    while (loaded < versions.count &&
           (recordings[loaded] = recording_load(versions.paths[loaded], &view.recording)))
        loaded++;
    int status = loaded == versions.count ? show(recordings, &versions, &view) : STATUS_FAILED;
    while (loaded > 0)
        recording_free(recordings[--loaded]);
    free(recordings);
    return status;
}
