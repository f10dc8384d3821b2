#include <stdlib.h>

#include "base/message.h"
#include "base/path.h"
#include "cmd/commands.h"
#include "cmd/filters.h"
#include "ui/events.h"

enum {
    TABLE_ROWS = 30
};

static const char help[] =
    "Usage: jitscope events [OPTION...] [RECORDING]\n\n"
    "Shows why code is slow: deoptimisations, failed compilations and the like, with the\n"
    "hottest function first. For node, the JVM and .NET, record with --events.\n\n"
    "  --kind KIND        compiled, failed, deopt, bailout or invalidated; may be repeated\n"
    "  --format FORMAT    table (default), tsv or json\n"
    "  -n, --limit ROWS   0 for all; a table's default is 30\n"
    "  --source-path DIRS also look for sources below these folders, separated by colons\n"
    "  --pid PID,...      only these processes\n"
    "  --time FROM-TO     only this span, from the first sample: 1-2.5, 200ms- or -3s\n\n"
    "Examples:\n"
    "  jitscope events\n"
    "  jitscope events app.out --kind deopt --time 5-\n";

static unsigned parse_kind(const struct args *args)
{
    const char *names[COMPILER_EVENT_KINDS];
    for (enum jitscope_compiler_event_kind kind = 0; kind <= JITSCOPE_INVALIDATED; kind++)
        names[kind] = compiler_event_kind_name(kind);
    return 1U << args_choice(args, "--kind", names, COUNT_OF(names));
}

static void show(struct recording *recording, struct events_style style, const char *source_path)
{
    char *folder = path_folder(recording_path(recording));
    style.profile = recording_profile(recording);
    style.sources = source_texts_new(style.profile, folder, source_path);
    struct event_summary summary = event_summary_make(style.profile);
    events_write(stdout, &summary, &style);
    if (summary.count == 0)
        message_note("node and the JVM give events only if `jitscope record --events` starts them, "
                     "and .NET only with --events. A host of the library must report them, and to "
                     "be attached to, keep `src` detail");
    event_summary_free(&summary);
    source_texts_free(style.sources);
    free(folder);
}

int cmd_events(int argc, char **argv)
{
    static const struct option options[] = {{"kind", required_argument, NULL, 'k'},
                                            {"format", required_argument, NULL, 'f'},
                                            {"limit", required_argument, NULL, 'n'},
                                            {"source-path", required_argument, NULL, 's'},
                                            {"pid", required_argument, NULL, FILTER_PID},
                                            {"time", required_argument, NULL, FILTER_TIME},
                                            {0}};
    const struct args args = {argc, argv, help, "n:", options};
    struct recording_options filters = {0};
    struct events_style style = {0};
    const char *source_path = NULL;
    int64_t limit = -1;
    for (int option; (option = args_next(&args)) != -1;) {
        if (option == 'k')
            style.kinds |= parse_kind(&args);
        else if (option == 'f')
            style.format = (enum table_format)args_choice(&args, "--format", table_format_names,
                                                          TABLE_FORMATS);
        else if (option == 'n')
            limit = args_integer(&args, "--limit", 0, INT32_MAX);
        else if (option == 's')
            source_path = optarg;
        else
            filter_option(&args, option, &filters);
    }
    style.limit = limit >= 0 ? (size_t)limit : style.format == TABLE_ALIGNED ? TABLE_ROWS : 0;
    const char *path = args_operands(&args, 0, 1, "RECORDING") ? argv[optind] : NULL;
    struct recording *recording = recording_load(path, &filters);
    if (!recording)
        return STATUS_FAILED;
    show(recording, style, source_path);
    recording_free(recording);
    return STATUS_OK;
}
