#include "cmd/commands.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/args.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/message.h"
#include "base/number.h"
#include "base/text.h"
#include "cmd/sampling.h"
#include "jitfiles/file_names.h"
#include "perfdata/writer.h"
#include "record/environment.h"
#include "record/gather.h"
#include "record/hosts.h"
#include "record/supervisor.h"
#include "sample/sampler.h"
#include "source/keeper.h"
#include "walk/walker.h"

#define DEFAULT_FOLDER "jitscope.out"

enum {
    TICK_MS = 20, /* how soon we reach for the files of a new process */
    DEFAULT_STACK_BYTES = 16384
};

static const char help[] =
    "Usage: jitscope record [OPTION...] -- COMMAND [ARGUMENT...]\n"
    "       jitscope record [OPTION...] -p PID[,PID...]\n"
    "Samples a process with its threads and children, and gathers the names of its JIT code.\n"
    "\n"
    "  -o, --output DIR        the recording's folder (" DEFAULT_FOLDER ")\n"
    "  -p, --pid PID,...       sample running processes, until they end or Ctrl-C\n"
    "  -d, --duration SECONDS  stop after this time; a command is then sent SIGTERM\n"
    "  -F, --frequency HZ      samples a second, for each running thread (999)\n"
    "  -e, --event EVENT       cpu-clock (the default), cycles, instructions, cache-misses,\n"
    "                          branch-misses, page-faults and others\n"
    "      --wall              also record where threads are blocked\n"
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
    "  jitscope record -p 1234 -d 10 -o busy.out\n";

struct record_options {
    const char *folder;
    char **words;   /* our own command line */
    char **command; /* NULL with -p */
    proc_ids pids;
    struct sampler_options sampler;
    double seconds;
    struct keeper_options sources;
    bool no_sources, switches, wall, no_environment, verbose;
};

struct session {
    const struct record_options *options;
    struct output_folder folder;
    struct perf_file *file;
    struct gather *gather;
    struct hosts *hosts;
    struct walker *walker; /* NULL unless stacks are walked while recording */
    struct target target;
    struct source_keeper *sources; /* the walker's */
    struct sampler *sampler;
    struct supervisor supervisor;
};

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

static struct record_options parse_options(int argc, char **argv)
{
    enum {
        CALL_GRAPH = 256,
        SWITCHES,
        WALL,
        NO_SOURCES,
        NO_SOURCE_MAPS,
        SOURCE_PATH,
        NO_ENVIRONMENT
    };
    static const struct option long_options[] = {
        {"output", required_argument, NULL, 'o'},
        {"duration", required_argument, NULL, 'd'},
        {"event", required_argument, NULL, 'e'},
        {"call-graph", required_argument, NULL, CALL_GRAPH},
        SAMPLING_OPTIONS,
        {"switches", no_argument, NULL, SWITCHES},
        {"wall", no_argument, NULL, WALL},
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
        else if (option == 'e')
            options.sampler.event = parse_event(&args);
        else if (option == CALL_GRAPH)
            call_graph = parse_call_graph(&args, &stack_bytes);
        else if (option == SWITCHES)
            options.switches = true;
        else if (option == WALL)
            options.wall = true;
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
    choose_stacks(&options, call_graph, stack_bytes);
    return options;
}

static char *place_dump(void *context, pid_t pid)
{
    const struct session *session = context;
    char *folder = output_folder_make_dump_folder(&session->folder, (uint32_t)pid);
    char *path = jit_file_path(folder, JIT_FILE_DUMP, (uint32_t)pid);
    free(folder);
    return path;
}

static void capture_frames(void *context, pid_t pid, struct frame_capture *capture)
{
    const struct session *session = context;
    sampler_capture_frames(session->sampler, pid, capture);
}

/* The dumps that we write for hosts of the library have their frame notes, which the walker needs.
 */
static void take_host_marker(void *context, const struct perf_event_header *record)
{
    const struct session *session = context;
    struct record_sink file = perf_file_sink(session->file);
    if (session->walker)
        walker_follow_dump(session->walker, (const struct record_mmap *)record);
    file.take(file.context, record);
}

static uint64_t wait_period(const struct record_options *options)
{
    uint32_t frequency = options->sampler.frequency;
    return options->wall ? 1000000000 / (frequency ? frequency : SAMPLER_DEFAULT_FREQUENCY) : 0;
}

static bool open_sampler(struct session *session)
{
    struct sampler_options options = session->options->sampler;
    struct record_sink sink = hosts_sink(session->hosts);
    if (options.walked) {
        struct keeper_options sources = session->options->sources;
        sources.folder = session->options->no_sources ? -1 : session->folder.fd;
        sources.folder_path = session->options->folder;
        session->sources = source_keeper_new(&sources);
        session->walker =
            walker_new(&(struct walker_options){.next = sink,
                                                .markers = perf_file_sink(session->file),
                                                .launched = session->target.launched,
                                                .no_readers = session->options->switches,
                                                .wait_period = wait_period(session->options),
                                                .sources = session->sources,
                                                .context = session,
                                                .place_dump = place_dump,
                                                .capture_frames = capture_frames});
        sink = walker_sink(session->walker);
    }
    session->sampler = sampler_open(&session->target, &options, sink);
    if (!session->sampler)
        return false;
    const struct perf_event_attr *sampled = sampler_attr(session->sampler);
    struct perf_event_attr attr = options.walked ? walker_attr(sampled) : *sampled;
    perf_file_describe(session->file, &attr, options.event->name, session->options->words);
    return perf_file_flush(session->file) == 0;
}

/* The two ways to start give 0, or the exit status after saying what failed. */
static int attach(struct session *session)
{
    const struct target *target = &session->target;
    supervisor_attach(&session->supervisor);
    if (!target_attach(&session->target, &session->options->pids))
        return STATUS_FAILED;
    if (session->options->switches &&
        !sampling_load_agents(&session->target, &session->options->sampler))
        return STATUS_FAILED;
    for (size_t i = 0; i < target->processes.count; i++)
        hosts_attach(session->hosts, target->processes.items[i].pid);
    if (!open_sampler(session))
        return STATUS_FAILED;
    if (session->options->seconds == 0 && target->named > 1)
        message_note("recording %zu processes until they end; Ctrl-C stops sooner", target->named);
    else if (session->options->seconds == 0)
        message_note("recording process %d until it ends; Ctrl-C stops sooner",
                     target->processes.items[0].pid);
    return 0;
}

static int launch(struct session *session)
{
    const struct record_options *options = session->options;
    struct environment_options wishes = {options->command, &session->folder, options->switches,
                                         options->sampler.stack_bytes && !options->sampler.walked,
                                         options->verbose};
    char *notice = options->no_environment ? NULL : environment_apply(&wishes);
    struct command *command = &session->supervisor.command;
    int status = STATUS_FAILED;
    if (supervisor_prepare(&session->supervisor, options->command, session->gather)) {
        target_launch(&session->target, command->pid);
        if (open_sampler(session)) {
            if (notice)
                message_note("%s", notice);
            status = command_start(command);
        } else {
            command_cancel(command);
        }
    }
    free(notice);
    return status;
}

/* Runs after each poll, and says whether to go on. */
static bool tick(struct session *session)
{
    if (session->walker)
        walker_tick(session->walker);
    gather_tick(session->gather, perf_file_is_in(session->file, session->folder.path));
    hosts_tick(session->hosts);
    return supervisor_tick(&session->supervisor, session->sampler) &&
           perf_file_flush(session->file) == 0;
}

/* True if it was the time that ran out. */
static bool sample(struct session *session)
{
    double seconds = session->options->seconds;
    uint64_t end = seconds > 0 ? clock_now() + (uint64_t)(seconds * 1e9) : UINT64_MAX;
    for (uint64_t now; (now = clock_now()) < end;) {
        uint64_t left_ms = (end - now) / 1000000 + 1;
        uint64_t tick_ms = (uint64_t)(session->walker ? walker_poll_ms(session->walker) : TICK_MS);
        bool running = sampler_poll(session->sampler, (int)number_min(left_ms, tick_ms));
        if (!tick(session) || !running)
            return false;
    }
    return true;
}

static void summarise(const struct record_options *options, struct perf_file_totals totals)
{
    if (totals.lost)
        message_warn("%" PRIu64 " samples or other records were lost, because they came faster "
                     "than they could be saved; lower the rate with -F",
                     totals.lost);
    bool is_default = strcmp(options->folder, DEFAULT_FOLDER) == 0;
    char *quoted = text_quote_path(options->folder);
    message_note("%" PRIu64 " sample%s in %s; see them with `jitscope report%s%s`", totals.samples,
                 totals.samples == 1 ? "" : "s", options->folder, is_default ? "" : " ",
                 is_default ? "" : quoted);
    free(quoted);
}

/* For a command such as `make clean`. False if the samples are lost. */
static bool save_again(struct session *session)
{
    int error = output_folder_remake(&session->folder)
                    ? perf_file_move_to(session->file, session->folder.fd)
                    : errno;
    const char *folder = session->options->folder;
    if (error)
        message_fail("%s was removed while recording, and cannot be written again: %s; choose a "
                     "folder that the command leaves alone with -o",
                     folder, message_cause(error));
    else
        message_fail("%s was removed while recording. The samples are saved again, but the files "
                     "that were in it are lost; choose a folder that the command leaves alone with "
                     "-o",
                     folder);
    return !error;
}

static int record(struct session *session)
{
    const struct record_options *options = session->options;
    int status = options->command ? launch(session) : attach(session);
    bool started = status == 0;
    bool timed_out = started && sample(session);
    if (session->sampler)
        sampler_close(session->sampler);
    target_free(&session->target);
    free(options->pids.items);
    bool whole = !session->walker || walker_finish(session->walker);
    whole &= !session->sources || source_keeper_finish(session->sources);
    whole &= hosts_finish(session->hosts);
    if (started)
        status = supervisor_finish(&session->supervisor, timed_out);
    supervisor_free(&session->supervisor);

    bool in_place = !started || perf_file_is_in(session->file, session->folder.path);
    bool has_samples = started && (in_place || save_again(session));
    whole &= gather_finish(session->gather);
    struct perf_file_totals totals;
    int error = perf_file_close(session->file, &totals);
    if (error)
        message_fail("cannot write %s/" PERF_FILE_NAME ": %s%s", options->folder,
                     message_cause(error), started ? "; the recording ends there" : "");
    whole &= in_place && !error;
    output_folder_close(&session->folder, !started ? RECORDING_NOT_STARTED
                                          : whole  ? RECORDING_WHOLE
                                                   : RECORDING_INCOMPLETE);
    if (has_samples)
        summarise(options, totals);
    return status == 0 && !whole ? STATUS_FAILED : status;
}

int cmd_record(int argc, char **argv)
{
    const struct record_options options = parse_options(argc, argv);
    struct session session = {.options = &options};
    if (!output_folder_open(&session.folder, options.folder))
        return STATUS_FAILED;
    session.file = perf_file_create(session.folder.fd);
    if (!session.file) {
        message_fail("cannot write %s/" PERF_FILE_NAME ": %s", options.folder,
                     message_cause(errno));
        output_folder_close(&session.folder, RECORDING_NOT_STARTED);
        return STATUS_FAILED;
    }
    session.gather =
        gather_new(&session.folder, perf_file_sink(session.file), options.command != NULL);
    session.hosts = hosts_new(&session.folder, (struct record_sink){take_host_marker, &session},
                              gather_sink(session.gather));
    return record(&session);
}
