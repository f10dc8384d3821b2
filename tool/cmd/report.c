#include <stdlib.h>

#include "base/message.h"
#include "cmd/commands.h"
#include "cmd/report_many.h"
#include "diagnose/explain.h"
#include "ui/events.h"

static const char help[] =
    "Usage: jitscope report [OPTION...] [RECORDING...]\n\n"
    "Shows where the time went. RECORDING is a folder, a perf.data, or - for standard input;\n"
    "the default is jitscope.out, or else perf.data. Several are added up, as are the periods\n"
    "in a folder of `record --every`.\n\n" VIEW_HELP
    "  --callers FUNCTION the functions that call it\n"
    "  --callees FUNCTION the functions that it calls\n\n"
    "Examples:\n"
    "  jitscope report\n"
    "  jitscope report app.out --by line --time 2-5\n"
    "  jitscope report --callers parse\n";

/* Such as "Callers of parse". Gives NULL, after an error, if no function has that name. */
static char *focus_on(const struct profile *profile, const char *name, struct view *view)
{
    view->summary.marked = profile_match_symbols(profile, name);
    if (!view->summary.marked) {
        message_fail("no sampled function is called '%s'; 'jitscope report --limit 0' lists them",
                     name);
        return NULL;
    }
    bool *seen = xcalloc(profile->functions.count, sizeof *seen);
    const char *example = name;
    size_t count = 0;
    for (size_t i = 0; i < profile->symbols.count; i++) {
        uint32_t function = profile->symbols.items[i].function;
        if (!view->summary.marked[i] || seen[function])
            continue;
        seen[function] = true;
        example = profile->functions.items[function].name;
        count++;
    }
    free(seen);
    const char *what = view->summary.focus == FOCUS_CALLERS ? "Callers" : "Callees";
    return count == 1 ? xformat("%s of %s", what, example)
                      : xformat("%s of the %zu functions that match '%s'", what, count, name);
}

/* CPython's generated code only calls the interpreter, so its functions sink to the bottom. */
static void offer_credit(const struct summary *summary)
{
    uint64_t all = summary->all.samples;
    if (summary->kinds[FRAME_JIT].samples * 50 <= all && summary->most_jit_total * 4 > all)
        message_note("the JIT functions spend their time in native code; --credit-jit counts "
                     "that time as their own");
}

static int show(struct profile *profile, struct view *view, const char *focus)
{
    char *title = focus ? focus_on(profile, focus, view) : NULL;
    if (focus && !title)
        return STATUS_FAILED;
    view->style.title = title;
    view->summary.limit = view->style.limit;
    view->summary.brief = view->style.brief;
    struct summary summary = summary_make(profile, &view->summary);
    report_write(stdout, &summary, &view->style);
    if (!view->style.is_program && view->summary.by != BY_ACTIVITY)
        offer_credit(&summary);
    summary_free(&summary);
    free((void *)view->summary.marked);
    free(title);
    return STATUS_OK;
}

static char *find_headline(const struct profile *profile)
{
    struct event_summary events = event_summary_make(profile);
    char *headline = events_headline(&events);
    event_summary_free(&events);
    return headline;
}

static int show_one(const char *path, struct view *view, const char *focus)
{
    struct recording *recording = recording_load(path, &view->recording);
    if (!recording)
        return STATUS_FAILED;
    struct profile *profile = recording_profile(recording);
    char *headline = view->style.format == TABLE_ALIGNED ? find_headline(profile) : NULL;
    view->style.is_program = view_is_program(profile, &view->frames);
    view_apply(profile, &view->frames);
    int status = show(profile, view, focus);
    if (status == STATUS_OK && headline)
        message_note("%s; see `jitscope events`", headline);
    if (status == STATUS_OK)
        recording_explain(recording);
    free(headline);
    recording_free(recording);
    return status;
}

static int show_many(const period_paths *paths, struct view *view, const char *focus)
{
    if (view->recording.from || view->recording.until)
        return message_usage("report",
                             "--time is for one recording; name the periods that you want");
    struct many many = {0};
    int status =
        many_load(&many, paths, view) ? show(&many.merge.profile, view, focus) : STATUS_FAILED;
    if (status == STATUS_OK)
        many_explain(&many);
    many_free(&many);
    return status;
}

int cmd_report(int argc, char **argv)
{
    static const struct option options[] = {VIEW_OPTIONS,
                                            {"callers", required_argument, NULL, 'r'},
                                            {"callees", required_argument, NULL, 'c'},
                                            {0}};
    const struct args args = {argc, argv, help, VIEW_LETTERS, options};
    struct view view = {0};
    const char *focus = NULL;
    for (int option; (option = args_next(&args)) != -1;) {
        if (option != 'r' && option != 'c') {
            view_option(&args, option, &view);
            continue;
        }
        if (focus)
            return message_usage("report", "give only one --callers or --callees");
        focus = optarg;
        view.summary.focus = option == 'r' ? FOCUS_CALLERS : FOCUS_CALLEES;
    }
    if (focus && (view.summary.by == BY_PROCESS || view.summary.by == BY_THREAD ||
                  view.summary.by == BY_ACTIVITY))
        return message_usage("report", "--callers and --callees do not go with --by %s",
                             summary_by_names[view.summary.by]);
    view_settle(&view);
    view.recording.skips_kernel_names = view_drops_kernel_frames(&view.frames);

    period_paths paths = many_find(argv + optind, (size_t)(argc - optind));
    int status = paths.count > 1 ? show_many(&paths, &view, focus)
                                 : show_one(paths.count ? paths.items[0] : NULL, &view, focus);
    period_paths_free(&paths);
    return status;
}
