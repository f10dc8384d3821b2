#include <stdlib.h>

#include "annotate/match.h"
#include "annotate/print.h"
#include "base/archive.h"
#include "base/args.h"
#include "base/message.h"
#include "base/path.h"
#include "base/terminal.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/filters.h"
#include "diagnose/explain.h"
#include "jitfiles/jitdump.h"
#include "resolve/recording.h"
#include "runtime/names.h"

#define SHOWN_MAX 8

static const char help[] =
    "Usage: jitscope annotate [OPTION...] [RECORDING | DUMP] FUNCTION\n"
    "\n"
    "Shows each compilation of a function as instructions, with their source, IR and samples.\n"
    "FUNCTION is a name or a part of one, the FILE:LINE of its definition, or a 0xADDRESS in it.\n"
    "\n"
    "  --tier NAME        only compilations of this tier\n"
    "  --all              every compilation, not only the 8 with most samples\n"
    "  --source-path DIRS also look for sources below these folders, separated by colons\n"
    "  --bytes            show each instruction's bytes\n"
    "  --syntax NAME      of x86 code: intel (default) or att\n"
    "  --format FORMAT    table (default), or tsv or json with a row for each "
    "instruction\n" FILTER_HELP "\n"
    "Examples:\n"
    "  jitscope record -- node app.js && jitscope annotate parseLine\n"
    "  jitscope annotate jit-1234.dump 'Parser::next' --bytes\n";

struct request {
    const char *path; /* NULL for the default recording */
    const char *function, *tier, *source_path;
    bool all, has_filter;
    enum syntax syntax;
    enum table_format format;
    struct annotation_style style;
    struct recording_options filters;
};

static void parse(const struct args *args, struct request *request)
{
    static const char *const syntaxes[] = {[SYNTAX_INTEL] = "intel", [SYNTAX_ATT] = "att"};
    for (int option; (option = args_next(args)) != -1;) {
        if (option == 't')
            request->tier = optarg;
        else if (option == 'P')
            request->source_path = optarg;
        else if (option == 'a')
            request->all = true;
        else if (option == 'b')
            request->style.bytes = true;
        else if (option == 's')
            request->syntax =
                (enum syntax)args_choice(args, "--syntax", syntaxes, COUNT_OF(syntaxes));
        else if (option == 'f')
            request->format =
                (enum table_format)args_choice(args, "--format", table_format_names, TABLE_FORMATS);
        else
            request->has_filter |= filter_option(args, option, &request->filters);
    }
    int count = args_operands(args, 1, 2, "FUNCTION");
    request->path = count == 2 ? args->words[optind] : NULL;
    request->function = args->words[optind + count - 1];
}

static void print_table(const struct request *request, struct annotator *annotator,
                        const struct matches *matches, size_t count)
{
    struct table *table = annotation_table_begin(stdout, request->format);
    for (size_t i = 0; i < count; i++) {
        const struct annotation_target *target = matches->candidates.items[i].target;
        struct annotation *annotation = annotate(annotator, target, request->syntax);
        annotation_table_add(table, target, annotation);
        if (annotation->problem)
            message_warn("%s has no instructions: %s", target->name, annotation->problem);
        annotation_free(annotation);
    }
    table_end(table);
}

static void print_listings(const struct request *request, const struct profile *profile,
                           struct annotator *annotator, const struct matches *matches, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct candidate *candidate = &matches->candidates.items[i];
        if (i > 0)
            (void)putchar('\n');
        if (candidate->inlined) {
            text_put(stdout, candidate->function);
            (void)fputs(" is inlined in ", stdout);
        }
        struct annotation *annotation = annotate(annotator, candidate->target, request->syntax);
        annotation_print_heading(stdout, profile, candidate->target, request->style);
        annotation_print(stdout, candidate->target, annotation, request->style);
        annotation_free(annotation);
    }
}

static int show(const struct request *request, const struct profile *profile,
                struct annotator *annotator, const struct matches *matches)
{
    const struct candidate *candidates = matches->candidates.items;
    size_t count = matches->candidates.count, shown = request->all ? count : 1;
    while (shown < count && shown < SHOWN_MAX &&
           (candidates[shown].target->total > 0 || candidates[0].target->total == 0))
        shown++;
    if (request->format == TABLE_ALIGNED)
        print_listings(request, profile, annotator, matches, shown);
    else
        print_table(request, annotator, matches, shown);
    (void)fflush(stdout);
    if (profile && candidates[0].target->total == 0)
        message_note("no sample fell in this function");
    if (annotator_missing_source(annotator))
        message_note("%s was not found; give the folder that holds it with --source-path",
                     annotator_missing_source(annotator));
    if (shown < count)
        message_note("--all shows %zu more compilation%s%s", count - shown,
                     count - shown == 1 ? "" : "s",
                     candidates[shown].target->total == 0 ? ", with no samples" : "");
    return STATUS_OK;
}

/* Takes a profile, or else the table of a bare dump. */
static int search_and_show(const struct request *request, const char *path,
                           const struct profile *profile, struct code_table *table)
{
    char *folder = path_folder(path);
    struct annotator *annotator = annotator_new(profile, folder, request->source_path);
    struct matches matches;
    matches_begin(&matches, request->function, request->tier);
    if (profile) {
        matches_search_profile(&matches, profile, annotator);
        for (size_t i = 0; i < profile->processes.count; i++) {
            if (profile->processes.items[i].code)
                matches_search_table(&matches, profile->processes.items[i].code);
        }
    } else {
        matches_search_table(&matches, table);
    }
    int status = matches_choose(&matches, path) ? show(request, profile, annotator, &matches)
                                                : STATUS_FAILED;
    matches_free(&matches);
    annotator_free(annotator);
    free(folder);
    return status;
}

static bool is_dump(const char *path)
{
    struct input *input = path ? input_open(path, "jitdump", INPUT_QUIET) : NULL;
    bool recognised = input && jitdump_recognise(input);
    input_close(input);
    return recognised;
}

/* A function may well share its name with some folder or program. */
static bool is_input(const char *word)
{
    char *inner = xformat("%s/perf.data", word);
    bool found = path_is_file(inner) || is_dump(word) || archive_recognise(word);
    free(inner);
    return found;
}

static int annotate_dump(const struct request *request)
{
    struct code_table *table = code_table_new();
    int status = STATUS_FAILED;
    if (request->has_filter)
        filters_warn_unused(request->path);
    if (jitdump_read(table, request->path, &(struct jitdump_options){.split_name = name_split},
                     NULL))
        status = search_and_show(request, request->path, NULL, table);
    code_table_free(table);
    return status;
}

static int annotate_recording(const struct request *request)
{
    struct recording *recording = recording_load(request->path, &request->filters);
    if (!recording)
        return STATUS_FAILED;
    int status =
        search_and_show(request, recording_path(recording), recording_profile(recording), NULL);
    /* What left samples unnamed may be why the function was not found. */
    if (status != STATUS_OK)
        recording_explain(recording);
    recording_free(recording);
    return status;
}

int cmd_annotate(int argc, char **argv)
{
    static const struct option options[] = {
        {"tier", required_argument, NULL, 't'},
        {"source-path", required_argument, NULL, 'P'},
        {"all", no_argument, NULL, 'a'},
        {"bytes", no_argument, NULL, 'b'},
        {"syntax", required_argument, NULL, 's'},
        {"format", required_argument, NULL, 'f'},
        FILTER_OPTIONS,
        {0},
    };
    struct args args = {argc, argv, help, FILTER_LETTERS, options};
    struct request request = {.style.colour = terminal_has_colour(stdout)};
    parse(&args, &request);
    if (request.function[0] == '\0')
        return message_usage(argv[0], "FUNCTION is empty");
    if (!request.path && is_input(request.function))
        return message_usage(argv[0], "FUNCTION is missing");
    return is_dump(request.path) ? annotate_dump(&request) : annotate_recording(&request);
}
