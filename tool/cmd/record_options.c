#include "cmd/record_options.h"

#include <stdlib.h>
#include <string.h>

#include "base/archive.h"
#include "base/message.h"
#include "record/environment.h"
#include "walk/walker.h"

enum {
    DEFAULT_STACK_BYTES = 16384
};

static const char help[] =
    "Usage: jitscope record [OPTION...] -- COMMAND [ARGUMENT...]\n"
    "       jitscope record [OPTION...] -p PID[,PID...]\n"
    "Samples a process with its threads and children, and gathers the names of its JIT code.\n"
    "\n"
    "  -o, --output DIR        the recording's folder (" DEFAULT_FOLDER "); a name that ends in\n"
    "                          .tar.zst or .tar.gz makes it one file\n"
    "  -p, --pid PID,...       sample running processes, until they end or Ctrl-C\n"
    "  -d, --duration SECONDS  stop after this time; a command is then sent SIGTERM\n"
    "      --every SECONDS     write one recording for each period, in folders below DIR\n"
    "      --keep N            with --every, remove all but the newest N of them\n"
    "      --push URL          send each recording to a Pyroscope server; credentials come from\n"
    "                          " PUSH_AUTH " or " PUSH_AUTH_FILE "\n"
    "      --label KEY=VALUE   a label for what is pushed, such as service_name=shop\n"
    "  -F, --frequency HZ      samples a second, for each running thread (999)\n"
    "  -e, --event EVENT       cpu-clock (the default), cycles, instructions, cache-misses,\n"
    "                          branch-misses, page-faults and others\n"
    "      --wall              also record where threads are blocked\n"
    "      --events            ask node, the JVM and .NET for deoptimisations and compilations,\n"
    "                          for `jitscope events`\n"
    "      --call-graph HOW    auto walks each stack while recording (the default); fp follows\n"
    "                          frame pointers; dwarf, or dwarf,BYTES, saves the top of the stack\n"
    "                          (16384 bytes) to unwind later. Both imply --switches\n"
    "      --switches          have node, the JVM, CPython and .NET describe their own code, in\n"
    "                          place of reading them from outside\n"
    "      --sampler KIND      perf or ptrace; the default is perf wherever it is allowed\n"
    "      --no-sources        keep no text of the program's source files in the recording\n"
    "      --no-source-maps    give the places of generated JavaScript, and not of its sources\n"
    "      --source-path DIRS  also look for sources below these folders, separated by colons\n"
    "      --no-env            set no runtime's switches in the command's environment\n"
    "  -v, --verbose           show the variables that are set\n"
    "\n"
    "With -p and --switches, an agent is loaded into a JVM, and stays until that ends.\n"
    "The exit status is the command's.\n\n"
    "Examples:\n"
    "  jitscope record -- node app.js\n"
    "  jitscope record -p 1234 -d 10 -o busy.out\n"
    "  jitscope record -p 1234 --every 60 --keep 30 -o periods\n";

static const struct sampled_event *parse_event(const struct args *args)
{
    const char **names = xcalloc(sampled_event_count, sizeof *names);
    for (size_t i = 0; i < sampled_event_count; i++)
        names[i] = sampled_events[i].name;
    size_t index = args_choice(args, "-e", names, sampled_event_count);
    free(names);
    return &sampled_events[index];
}

enum call_graph {
    CALL_GRAPH_AUTO,
    CALL_GRAPH_FP,
    CALL_GRAPH_DWARF
};

/* `stack_bytes` gets the size of the copy that DWARF stacks are to have. */
static enum call_graph parse_call_graph(const struct args *args, uint32_t *stack_bytes)
{
    static const char *const kinds[] = {"auto", "fp", "dwarf"};
    static const char sized[] = "dwarf,";
    if (strncmp(optarg, sized, strlen(sized)) != 0)
        return (enum call_graph)args_choice(args, "--call-graph", kinds, COUNT_OF(kinds));
    optarg += strlen(sized);
    *stack_bytes =
        (uint32_t)args_integer(args, "--call-graph dwarf,BYTES", 64, SAMPLER_MAX_STACK_BYTES) & ~7u;
    return CALL_GRAPH_DWARF;
}

static void choose_stacks(struct record_options *options, enum call_graph kind,
                          uint32_t stack_bytes)
{
    const char *program = options->command && !options->no_environment ? options->command[0] : NULL;
    options->switches |=
        kind != CALL_GRAPH_AUTO || (program && environment_needs_switches(program));
    /* Such a runtime writes its unwinding tables too late for the walker. */
    if (kind == CALL_GRAPH_AUTO && options->switches && !options->wall && program &&
        environment_needs_dwarf(program))
        kind = CALL_GRAPH_DWARF;
    options->sampler.walked = kind == CALL_GRAPH_AUTO;
    if (kind != CALL_GRAPH_FP)
        options->sampler.stack_bytes = kind == CALL_GRAPH_AUTO ? WALKER_STACK_BYTES : stack_bytes;
}

static void parse_push(const struct args *args, bool is_label, struct push_options *push)
{
    const char *mistake = is_label ? push_add_label(push, optarg) : push_set_url(push, optarg);
    if (mistake && is_label)
        exit(message_usage(args->words[0], "--label '%.80s': %s", optarg, mistake));
    if (mistake) /* the URL may hold a password */
        exit(message_usage(args->words[0], "%s", mistake));
}

static void check_periods(const struct record_options *options)
{
    if (options->push.labels.count && !options->push.url)
        exit(message_usage(options->words[0], "--label goes only with --push"));
    if (options->keep && options->period == 0)
        exit(message_usage(options->words[0], "--keep goes only with --every"));
    if (options->period > 0 && archive_is_named(options->folder))
        exit(message_usage(options->words[0], "with --every, -o takes a folder, not an archive"));
    if (options->period > 0 && options->period < 0.1)
        exit(message_usage(options->words[0], "--every takes at least 100ms"));
}

struct record_options record_options_parse(int argc, char **argv)
{
    enum {
        CALL_GRAPH = 256,
        EVERY,
        KEEP,
        PUSH,
        LABEL,
        SWITCHES,
        WALL,
        EVENTS,
        NO_SOURCES,
        NO_SOURCE_MAPS,
        SOURCE_PATH,
        NO_ENVIRONMENT
    };
    static const struct option long_options[] = {
        {"output", required_argument, NULL, 'o'},
        {"duration", required_argument, NULL, 'd'},
        {"every", required_argument, NULL, EVERY},
        {"keep", required_argument, NULL, KEEP},
        {"push", required_argument, NULL, PUSH},
        {"label", required_argument, NULL, LABEL},
        {"event", required_argument, NULL, 'e'},
        {"call-graph", required_argument, NULL, CALL_GRAPH},
        SAMPLING_OPTIONS,
        {"switches", no_argument, NULL, SWITCHES},
        {"wall", no_argument, NULL, WALL},
        {"events", no_argument, NULL, EVENTS},
        {"no-sources", no_argument, NULL, NO_SOURCES},
        {"no-source-maps", no_argument, NULL, NO_SOURCE_MAPS},
        {"source-path", required_argument, NULL, SOURCE_PATH},
        {"no-env", no_argument, NULL, NO_ENVIRONMENT},
        {"verbose", no_argument, NULL, 'v'},
        {0},
    };
    const struct args args = {argc, argv, help, "+o:d:e:v" SAMPLING_LETTERS, long_options};
    struct record_options options = {
        .folder = DEFAULT_FOLDER, .words = argv, .sampler.event = &sampled_events[0]};
    enum call_graph call_graph = CALL_GRAPH_AUTO;
    uint32_t stack_bytes = DEFAULT_STACK_BYTES;
    for (int option; (option = args_next(&args)) != -1;) {
        if (option == 'o')
            options.folder = optarg;
        else if (option == 'd')
            options.seconds = args_seconds(&args, "-d");
        else if (option == EVERY)
            options.period = args_seconds(&args, "--every");
        else if (option == KEEP)
            options.keep = (size_t)args_integer(&args, "--keep", 1, INT32_MAX);
        else if (option == PUSH || option == LABEL)
            parse_push(&args, option == LABEL, &options.push);
        else if (option == 'e')
            options.sampler.event = parse_event(&args);
        else if (option == CALL_GRAPH)
            call_graph = parse_call_graph(&args, &stack_bytes);
        else if (option == SWITCHES)
            options.switches = true;
        else if (option == WALL)
            options.wall = true;
        else if (option == EVENTS)
            options.events = true;
        else if (option == NO_SOURCES)
            options.no_sources = true;
        else if (option == NO_SOURCE_MAPS)
            options.sources.no_maps = true;
        else if (option == SOURCE_PATH)
            options.sources.source_path = optarg;
        else if (option == NO_ENVIRONMENT)
            options.no_environment = true;
        else if (option == 'v')
            options.verbose = true;
        else
            sampling_option(&args, option, &options.sampler, &options.pids);
    }
    if (options.pids.count && optind < argc)
        exit(message_usage(argv[0], "give either -p PID or a command, not both"));
    if (!options.pids.count) {
        args_operands(&args, 1, argc, "a command, or -p PID,");
        options.command = argv + optind;
    }
    if (options.wall &&
        (call_graph != CALL_GRAPH_AUTO || !sampled_event_is_time(options.sampler.event)))
        exit(message_usage(argv[0], "--wall goes only with CPU time and --call-graph auto"));
    if (options.events && (call_graph != CALL_GRAPH_AUTO || options.switches ||
                           options.no_environment || options.period > 0))
        exit(message_usage(argv[0], "--events does not go with --switches, --call-graph fp or "
                                    "dwarf, --no-env or --every"));
    check_periods(&options);
    choose_stacks(&options, call_graph, stack_bytes);
    if (options.events && options.command && options.switches)
        message_warn("this version of %s cannot be read from outside, and so gives no events",
                     options.command[0]);
    return options;
}
