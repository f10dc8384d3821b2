#include "cmd/commands.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/destination.h"
#include "base/message.h"
#include "base/path.h"
#include "cmd/export_code.h"
#include "cmd/export_live.h"
#include "cmd/export_page.h"
#include "cmd/filters.h"
#include "diagnose/explain.h"
#include "export/export.h"
#include "jitfiles/file_names.h"
#include "model/tracks.h"
#include "native/store_layout.h"
#include "source/store.h"
#include "view/program.h"

static const char help[] =
    "Usage: jitscope export [OPTION...] [RECORDING | -p PID] -o FILE\n"
    "\n"
    "Writes a recording for another viewer. The file's name may stand in for the format.\n"
    "\n"
    "Formats:\n"
    "  html         .html             one offline page: flame graph, code, timeline, counters\n"
    "  pprof        .pprof, .pb.gz    for go tool pprof, Pyroscope and Parca\n"
    "  firefox      .firefox.json     for profiler.firefox.com\n"
    "  speedscope   .speedscope.json  for speedscope.app\n"
    "  folded       .folded           one stack a line, for flamegraph.pl\n"
    "  perfmap      .map              a perf map with no overlaps; also from a jitdump or a map\n"
    "\n"
    "Options:\n"
    "  -o, --output FILE  where to write; - is standard output\n"
    "  --format FORMAT    one of the above\n"
    "  -p PID             write the perf map of a running process that embeds the library;\n"
    "                     to choose a process of a recording, use --pid\n"
    "  --follow           with -p, keep the map up to date until the process ends or Ctrl-C\n"
    "  --base OLD         for html, compare the recording with an older one\n"
    "  --source-path DIRS for html, also look for sources below these folders\n"
    "  --live-only        leave code that was unloaded out of a perf map\n" FRAME_HELP FILTER_HELP
    "\n"
    "Examples:\n"
    "  jitscope export -o profile.html\n"
    "  jitscope export --base before after -o diff.html\n"
    "  jitscope export perf.data --format folded -o - | flamegraph.pl > profile.svg\n"
    "  jitscope export jit-4242.dump -o perf-4242.map\n"
    "  jitscope export -p 4242 --follow -o /tmp/perf-4242.map\n";

struct request {
    const char *input; /* NULL for the default recording */
    const char *output, *base, *source_path;
    const struct export_format *format;
    struct recording_options options;
    struct view_options frames;
    pid_t pid; /* to read in place of a recording, or 0 */
    bool live_only, follow, has_filter;
};

static const struct export_format *choose_format(const struct args *args)
{
    const char *names[EXPORT_FORMATS];
    for (size_t i = 0; i < EXPORT_FORMATS; i++)
        names[i] = export_formats[i].name;
    return &export_formats[args_choice(args, "--format", names, EXPORT_FORMATS)];
}

static void parse(int argc, char **argv, struct request *request)
{
    enum {
        OPTION_FORMAT = 256,
        OPTION_LIVE_ONLY,
        OPTION_SOURCE_PATH,
        OPTION_BASE,
        OPTION_FOLLOW
    };
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'},
        {"format", required_argument, NULL, OPTION_FORMAT},
        {"live-only", no_argument, NULL, OPTION_LIVE_ONLY},
        {"source-path", required_argument, NULL, OPTION_SOURCE_PATH},
        {"base", required_argument, NULL, OPTION_BASE},
        {"follow", no_argument, NULL, OPTION_FOLLOW},
        FRAME_OPTIONS,
        FILTER_OPTIONS,
        {0},
    };
    struct args args = {argc, argv, help, "o:p:" FILTER_LETTERS, options};
    for (int option; (option = args_next(&args)) != -1;) {
        if (option == 'o')
            request->output = optarg;
        else if (option == OPTION_FORMAT)
            request->format = choose_format(&args);
        else if (option == OPTION_LIVE_ONLY)
            request->live_only = true;
        else if (option == OPTION_SOURCE_PATH)
            request->source_path = optarg;
        else if (option == OPTION_BASE)
            request->base = optarg;
        else if (option == 'p')
            request->pid = args_pid(&args);
        else if (option == OPTION_FOLLOW)
            request->follow = true;
        else
            request->has_filter |= frame_option(&args, option, &request->frames) ||
                                   filter_option(&args, option, &request->options);
    }
    if (args_operands(&args, 0, 1, "RECORDING") > 0)
        request->input = argv[optind];
}

static const char *check_attaching(const struct request *request)
{
    if (!request->pid)
        return request->follow ? "--follow is for -p PID" : NULL;
    if (request->input)
        return "give either -p PID or a recording, not both";
    if (!request->format->write_code)
        return "a running process gives only a perf map; for other formats, first sample it with "
               "`jitscope record -p PID`";
    if (request->has_filter)
        return "filters choose samples, and -p PID reads none";
    if (request->follow && strcmp(request->output, "-") == 0)
        return "--follow rewrites a file, so name one with -o";
    return NULL;
}

/* Infers the format if none was given. Gives what is wrong with the request, or NULL. */
static const char *complete(struct request *request)
{
    if (!request->output || !*request->output)
        return "say where to write: -o FILE, or -o - for standard output";
    if (!request->format)
        request->format = export_format_for(request->output);
    if (!request->format)
        return "the output's name implies no format; give one with --format";
    if (request->live_only && !request->format->write_code)
        return "--live-only is for --format perfmap";
    if (request->base && !request->format->write_page)
        return "--base is for --format html; `jitscope diff` prints a table";
    bool to_terminal = strcmp(request->output, "-") == 0 && isatty(STDOUT_FILENO);
    if (request->format->flags & EXPORT_BINARY && to_terminal)
        return "this format is binary; write it to a file or a pipe";
    return check_attaching(request);
}

/* Says so if writing the output would destroy this input. */
static bool would_replace(const struct request *request, const char *input)
{
    struct stat from, to;
    if (strcmp(request->output, "-") == 0 || stat(input, &from) != 0 ||
        stat(request->output, &to) != 0 || !S_ISREG(to.st_mode) || from.st_dev != to.st_dev ||
        from.st_ino != to.st_ino)
        return false;
    message_fail("%s is one of the files being read; choose another name with -o", request->output);
    return true;
}

/* A dump is read together with its staging file. */
static bool would_replace_side_file(const struct request *request, const char *path)
{
    char *other = path_is_staging(path) ? path_of_main_dump(path) : path_of_staging(path);
    bool replaced = would_replace(request, path) || would_replace(request, other);
    free(other);
    return replaced;
}

/* Whether the output is one of the recording's files, even one that this export does not read. */
static bool is_part_of(const char *output, struct recording *recording)
{
    char *beside = path_folder(recording_path(recording));
    char *folder = realpath(beside, NULL), *path = realpath(output, NULL);
    bool is_part = false;
    if (folder && path && strncmp(path, folder, strlen(folder)) == 0 &&
        path[strlen(folder)] == '/') {
        const char *name = path + strlen(folder) + 1;
        const struct profile *profile = recording_profile(recording);
        is_part = strcmp(name, TRACKS_FILE) == 0 || strcmp(name, SOURCE_STORE_FILE) == 0 ||
                  strcmp(name, BINARY_STORE_FILE) == 0 || path_dump_pid(name) ||
                  jit_file_pid(JIT_FILE_LISTING, name) || jit_file_pid(JIT_FILE_IMAGE_MAP, name);
        for (size_t i = 0; i < profile->processes.count; i++)
            is_part |= profile->processes.items[i].pid &&
                       profile->processes.items[i].pid == jit_file_pid(JIT_FILE_MAP, name);
    }
    free(path);
    free(folder);
    free(beside);
    return is_part;
}

static bool would_damage(const struct request *request, struct recording *recording)
{
    const char *path = recording_path(recording);
    for (size_t i = 0; path; path = recording_side_file(recording, i++))
        if (would_replace_side_file(request, path))
            return true;
    if (!is_part_of(request->output, recording))
        return false;
    message_fail("%s is a file of the recording; choose another name with -o", request->output);
    return true;
}

/* Writes the table, and frees it. NULL stands for a failure that has been reported. */
static int write_code(const struct request *request, struct code_table *table)
{
    if (!table)
        return STATUS_FAILED;
    struct destination destination;
    bool written = destination_open(&destination, request->output);
    if (written) {
        request->format->write_code(destination.out, table, !request->live_only);
        written = destination_close(&destination);
    }
    code_table_free(table);
    return written ? STATUS_OK : STATUS_FAILED;
}

/* Samples of different events cannot be added up, so this keeps the first event that has any. */
static void keep_one_event(struct profile *profile, struct export_profile *input)
{
    unsigned event = PROFILE_MAX_EVENTS;
    for (size_t i = 0; i < profile->samples.count; i++)
        event = profile->samples.items[i].event < event ? profile->samples.items[i].event : event;
    size_t kept = 0;
    uint64_t weight = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        if (profile->samples.items[i].event == event) {
            weight += profile->samples.items[i].weight;
            profile->samples.items[kept++] = profile->samples.items[i];
        }
    }
    input->event = &profile->events.items[event];
    input->period = kept > 0 && weight > kept ? weight / kept : 1;
    if (kept < profile->samples.count)
        message_note("exporting the event %s; choose another with --event", input->event->name);
    profile->samples.count = kept;
}

static int write_profile(const struct request *request, struct recording *recording)
{
    struct profile *profile = recording_profile(recording);
    view_apply(profile, &request->frames);
    if (view_is_program(profile, &request->frames))
        program_merge_tiers(profile);
    struct destination destination;
    if (!export_has_samples(recording) || !destination_open(&destination, request->output))
        return STATUS_FAILED;

    struct export_profile input = {0};
    keep_one_event(profile, &input);
    call_tree_build(&input.tree, profile);
    const struct recording_options *options = &request->options;
    if (request->format->flags & EXPORT_CHANGES)
        call_tree_add_changes(&input.tree, options->from ? profile->start_time + options->from : 0,
                              options->until ? profile->start_time + options->until : UINT64_MAX);
    request->format->write_profile(destination.out, &input);
    call_tree_free(&input.tree);
    return destination_close(&destination) ? STATUS_OK : STATUS_FAILED;
}

/* Gives NULL after an error. */
static struct recording *load(const struct request *request, const char *path)
{
    if (path && would_replace(request, path)) /* an archive */
        return NULL;
    struct recording *recording = recording_load(path, &request->options);
    if (!recording || !would_damage(request, recording))
        return recording;
    recording_free(recording);
    return NULL;
}

static const struct profile_event *event_for_page(struct recording *recording)
{
    struct export_profile input = {0};
    struct profile *profile = recording_profile(recording);
    if (profile->samples.count > 0)
        keep_one_event(profile, &input);
    return input.event;
}

static int write_page(const struct request *request)
{
    struct page_request page = {.output = request->output,
                                .source_path = request->source_path,
                                .filters = &request->options,
                                .frames = request->frames,
                                .write = request->format->write_page};
    page.frames.for_people = !request->options.credit_jit;
    export_page_begin(&page);
    int status = STATUS_FAILED;
    page.recording = load(request, request->input);
    if (page.recording && request->base)
        page.base = load(request, request->base);
    if (page.recording && (page.base || !request->base)) {
        page.event = event_for_page(page.recording);
        page.base_event = page.base ? event_for_page(page.base) : NULL;
        status = export_page(&page);
    }
    export_page_end(&page);
    recording_free(page.base);
    recording_free(page.recording);
    return status;
}

static int export_recording(struct request *request)
{
    request->options.jit_lines = request->format->flags & EXPORT_LINES;
    if (request->format->write_page)
        return write_page(request);
    struct recording *recording = load(request, request->input);
    if (!recording)
        return STATUS_FAILED;
    int status =
        request->format->write_code
            ? write_code(request, export_code_of_recording(recording, &request->options.pids))
            : write_profile(request, recording);
    recording_explain(recording);
    recording_free(recording);
    return status;
}

int cmd_export(int argc, char **argv)
{
    struct request request = {0};
    parse(argc, argv, &request);
    const char *mistake = complete(&request);
    if (mistake)
        return message_usage(argv[0], "%s", mistake);
    if (request.pid)
        return export_live(
            &(struct live_export){request.pid, request.output, request.follow, request.live_only});
    if (!request.input || !export_code_is_file(request.input))
        return export_recording(&request);
    if (!request.format->write_code)
        return message_fail(
            "%s lists code but has no samples, so it can only become a perf map; for "
            "%s, give the recording's folder or its perf.data",
            request.input, request.format->name);
    if (would_replace_side_file(&request, request.input))
        return STATUS_FAILED;
    if (request.has_filter)
        filters_warn_unused(request.input);
    return write_code(&request, export_code_of_file(request.input));
}
