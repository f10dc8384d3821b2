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
#include "cmd/sampling.h"
#include "perfdata/writer.h"
#include "record/environment.h"
#include "record/gather.h"
#include "record/hosts.h"
#include "record/supervisor.h"
#include "runtime/jvm/attach.h"
#include "sample/sampler.h"

#define DEFAULT_FOLDER "jitscope.out"

enum {
    TICK_MS = 20, /* how soon we reach for the files of a new process */
    DEFAULT_STACK_BYTES = 16384
};

static const char help[] =
    "Usage: jitscope record [OPTION...] -- COMMAND [ARGUMENT...]\n"
    "       jitscope record [OPTION...] -p PID\n"
    "Samples a process with its threads and children, and gathers the names of its JIT code.\n"
    "\n"
    "  -o, --output DIR        the recording's folder (" DEFAULT_FOLDER ")\n"
    "  -p, --pid PID           sample a running process, until it ends or Ctrl-C\n"
    "  -d, --duration SECONDS  stop after this time; a command is then sent SIGTERM\n"
    "  -F, --frequency HZ      samples a second, for each running thread (999)\n"
    "  -e, --event EVENT       cpu-clock (the default), cycles, instructions, cache-misses,\n"
    "                          branch-misses, page-faults and others\n"
    "      --call-graph HOW    fp follows frame pointers (the default); dwarf, or dwarf,BYTES,\n"
    "                          copies the top of the stack (16384 bytes) to unwind later\n"
    "      --sampler KIND      perf or ptrace; the default is perf wherever it is allowed\n"
    "      --no-env            set no runtime's switches in the command's environment\n"
    "  -v, --verbose           show the value of every variable that is set\n"
    "\n"
    "The exit status is the command's.\n\n"
    "Examples:\n"
    "  jitscope record -- node app.js\n"
    "  jitscope record -p 1234 -d 10 -o busy.out\n";

struct record_options {
    const char *folder;
    char **words;   /* our own command line */
    char **command; /* NULL with -p */
    struct sampler_options sampler;
    double seconds;
    bool no_environment, verbose;
};

struct session {
    const struct record_options *options;
    struct output_folder folder;
    struct perf_file *file;
    struct gather *gather;
    struct hosts *hosts;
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

/* Gives the number of stack bytes to copy. */
static uint32_t parse_call_graph(const struct args *args)
{
    static const char *const kinds[] = {"fp", "dwarf"};
    static const char sized[] = "dwarf,";
    if (strncmp(optarg, sized, strlen(sized)) != 0)
        return args_choice(args, "--call-graph", kinds, COUNT_OF(kinds)) ? DEFAULT_STACK_BYTES : 0;
    optarg += strlen(sized);
    return (uint32_t)args_integer(args, "--call-graph dwarf,BYTES", 64, SAMPLER_MAX_STACK_BYTES) &
           ~7u;
}

static struct record_options parse_options(int argc, char **argv)
{
    enum {
        CALL_GRAPH = 256,
        NO_ENVIRONMENT
    };
    static const struct option long_options[] = {
        {"output", required_argument, NULL, 'o'},
        {"duration", required_argument, NULL, 'd'},
        {"event", required_argument, NULL, 'e'},
        {"call-graph", required_argument, NULL, CALL_GRAPH},
        SAMPLING_OPTIONS,
        {"no-env", no_argument, NULL, NO_ENVIRONMENT},
        {"verbose", no_argument, NULL, 'v'},
        {0},
    };
    const struct args args = {argc, argv, help, "+o:d:e:v" SAMPLING_LETTERS, long_options};
    struct record_options options = {
        .folder = DEFAULT_FOLDER, .words = argv, .sampler.event = &sampled_events[0]};
    bool has_call_graph = false;
    for (int option; (option = args_next(&args)) != -1;) {
        has_call_graph |= option == CALL_GRAPH;
        if (option == 'o')
            options.folder = optarg;
        else if (option == 'd')
            options.seconds = args_seconds(&args, "-d");
        else if (option == 'e')
            options.sampler.event = parse_event(&args);
        else if (option == CALL_GRAPH)
            options.sampler.stack_bytes = parse_call_graph(&args);
        else if (option == NO_ENVIRONMENT)
            options.no_environment = true;
        else if (option == 'v')
            options.verbose = true;
        else
            sampling_option(&args, option, &options.sampler);
    }
    if (options.sampler.pid && optind < argc)
        exit(message_usage(argv[0], "give either -p PID or a command, not both"));
    if (!options.sampler.pid) {
        args_operands(&args, 1, argc, "a command, or -p PID,");
        options.command = argv + optind;
        options.sampler.from_exec = true;
        if (!has_call_graph && environment_needs_dwarf(options.command[0]))
            options.sampler.stack_bytes = DEFAULT_STACK_BYTES;
    }
    return options;
}

static bool open_sampler(struct session *session, pid_t pid)
{
    struct sampler_options options = session->options->sampler;
    options.pid = pid;
    session->sampler = sampler_open(&options, hosts_sink(session->hosts));
    if (!session->sampler)
        return false;
    perf_file_describe(session->file, sampler_attr(session->sampler), options.event->name,
                       session->options->words);
    return true;
}

/* The two ways to start give 0, or the exit status after saying what failed. */
static int attach(struct session *session)
{
    pid_t pid = session->options->sampler.pid;
    supervisor_attach(&session->supervisor);
    jvm_attach(pid);
    hosts_attach(session->hosts, pid);
    if (!open_sampler(session, pid))
        return STATUS_FAILED;
    if (session->options->seconds == 0)
        message_note("recording process %d until it ends; Ctrl-C stops sooner", pid);
    return 0;
}

static int launch(struct session *session)
{
    const struct record_options *options = session->options;
    struct environment_options wishes = {options->command, &session->folder,
                                         options->sampler.stack_bytes != 0, options->verbose};
    char *notice = options->no_environment ? NULL : environment_apply(&wishes);
    struct command *command = &session->supervisor.command;
    int status = STATUS_FAILED;
    if (supervisor_prepare(&session->supervisor, options->command, session->gather)) {
        if (open_sampler(session, command->pid)) {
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
    gather_tick(session->gather);
    hosts_tick(session->hosts);
    return supervisor_tick(&session->supervisor) && perf_file_flush(session->file) == 0;
}

/* True if it was the time that ran out. */
static bool sample(struct session *session)
{
    double seconds = session->options->seconds;
    uint64_t end = seconds > 0 ? clock_now() + (uint64_t)(seconds * 1e9) : UINT64_MAX;
    for (uint64_t now; (now = clock_now()) < end;) {
        uint64_t left_ms = (end - now) / 1000000 + 1;
        bool running = sampler_poll(session->sampler, left_ms < TICK_MS ? (int)left_ms : TICK_MS);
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
    message_note("%" PRIu64 " sample%s in %s; see them with `jitscope report%s%s`", totals.samples,
                 totals.samples == 1 ? "" : "s", options->folder, is_default ? "" : " ",
                 is_default ? "" : options->folder);
}

static int record(struct session *session)
{
    const struct record_options *options = session->options;
    int status = options->command ? launch(session) : attach(session);
    bool started = status == 0;
    bool timed_out = started && sample(session);
    if (session->sampler)
        sampler_close(session->sampler);
    bool whole = hosts_finish(session->hosts);
    if (started)
        status = supervisor_finish(&session->supervisor, timed_out);
    supervisor_free(&session->supervisor);

    whole &= gather_finish(session->gather);
    struct perf_file_totals totals;
    int error = perf_file_close(session->file, &totals);
    output_folder_close(&session->folder, started);
    if (!started)
        return status;
    if (error)
        message_fail("cannot write %s/perf.data: %s; the recording ends there", options->folder,
                     strerror(error));
    summarise(options, totals);
    return status == 0 && (error || !whole) ? STATUS_FAILED : status;
}

int cmd_record(int argc, char **argv)
{
    const struct record_options options = parse_options(argc, argv);
    struct session session = {.options = &options};
    if (!output_folder_open(&session.folder, options.folder))
        return STATUS_FAILED;
    session.file = perf_file_create(session.folder.fd);
    if (!session.file) {
        message_fail("cannot write %s/perf.data: %s", options.folder, strerror(errno));
        output_folder_close(&session.folder, false);
        return STATUS_FAILED;
    }
    session.gather =
        gather_new(&session.folder, perf_file_sink(session.file), options.command != NULL);
    session.hosts =
        hosts_new(&session.folder, perf_file_sink(session.file), gather_sink(session.gather));
    return record(&session);
}
