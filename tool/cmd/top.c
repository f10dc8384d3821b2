#include "cmd/commands.h"

#include <errno.h>
#include <ftw.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/args.h"
#include "base/clock.h"
#include "base/message.h"
#include "cmd/filters.h"
#include "cmd/sampling.h"
#include "jitfiles/file_names.h"
#include "linux/proc.h"
#include "live/live.h"
#include "resolve/recording.h"
#include "sample/sampler.h"
#include "source/keeper.h"
#include "ui/screen.h"
#include "ui/top.h"
#include "walk/walker.h"

enum {
    TICK_MS = 20,
    DEFAULT_FREQUENCY = 499,
    BATCH_FUNCTIONS = 20,
    BATCH_COLUMNS = 120,
    MOST_HISTORY = 1 << 20 /* changes and stacks; past this we start afresh, to bound our memory */
};

static const char help[] =
    "Usage: jitscope top -p PID[,PID...] [OPTION...]\n"
    "Shows a running process's counters and its hottest functions, until q or Ctrl-C.\n"
    "\n"
    "  -p, --pid PID,...       the processes, with their children\n"
    "  -i, --interval SECONDS  between frames (1)\n"
    "  -n, --count FRAMES      print this many frames one after another, and stop\n"
    "  -F, --frequency HZ      samples a second, for each running thread (499)\n"
    "      --sampler KIND      perf or ptrace; the default is perf wherever it is allowed\n"
    "      --switches          read no runtime from outside; load our agent into a JVM\n"
    "      --frames WHICH      program, for the functions of its own language, or all\n"
    "      --focus REGEX       only samples with a frame whose name or path matches\n"
    "      --hide REGEX        leave such frames out; their callers get their time\n"
    "\n"
    "When the output is not a terminal, frames are printed one after another.\n\n"
    "Example:\n"
    "  jitscope top -p 1234 -i 2\n";

/* A process whose memory may be read for the library's names and counters. */
struct host {
    struct top *top;
    pid_t pid;
    struct live *live;
};

struct top {
    proc_ids pids;
    struct sampler_options options;
    struct view_options frames;
    double interval;
    int64_t count; /* 0 has no end */
    bool switches, full_screen;

    struct target target;
    VEC(struct host) hosts;
    struct sampler *sampler; /* NULL, as are the next two, if it may not be sampled */
    struct walker *walker;
    struct recording *recording;
    struct source_keeper *sources; /* only for their maps */
    char *folder;                  /* for the walker's dumps; made when the first is needed */
    unsigned dump_count;
    size_t history;

    struct proc_stat stat;
    struct top_counters counters;
    struct summary summary;
    bool has_summary;
    uint64_t began; /* the interval under way */
    double seconds; /* the length of the last one */
};

static void parse(int argc, char **argv, struct top *top)
{
    static const struct option options[] = {{"interval", required_argument, NULL, 'i'},
                                            {"count", required_argument, NULL, 'n'},
                                            {"switches", no_argument, NULL, 's'},
                                            FRAME_OPTIONS,
                                            SAMPLING_OPTIONS,
                                            {0}};
    const struct args args = {argc, argv, help, "i:n:" SAMPLING_LETTERS, options};
    for (int option; (option = args_next(&args)) != -1;) {
        if (option == 'i')
            top->interval = args_seconds(&args, "-i");
        else if (option == 'n')
            top->count = args_integer(&args, "-n", 1, INT64_MAX);
        else if (option == 's')
            top->switches = true;
        else if (!frame_option(&args, option, &top->frames))
            sampling_option(&args, option, &top->options, &top->pids);
    }
    if (top->pids.count) /* or else that is the mistake to name */
        args_operands(&args, 0, 0, "");
}

static void take_record(void *context, const struct perf_event_header *record)
{
    const struct top *top = context;
    recording_feed(top->recording, record, record->size);
}

static void take_event(void *context, const struct live_event *event)
{
    const struct host *host = context;
    live_fill_table(recording_code(host->top->recording, (uint32_t)host->pid), event);
    host->top->history++;
}

static void follow_hosts(struct top *top, bool thorough)
{
    for (size_t i = 0; i < top->hosts.count; i++) {
        struct host *host = &top->hosts.items[i];
        live_follow(host->live, thorough ? LIVE_THOROUGH : LIVE_GENTLE, take_event, host);
    }
}

/* The counters that are shown are those of the first process. NULL if it cannot be read. */
static struct live *first_host(const struct top *top)
{
    const struct host *first = top->hosts.items;
    return top->hosts.count && first->pid == top->pids.items[0] ? first->live : NULL;
}

static char *place_dump(void *context, pid_t pid)
{
    struct top *top = context;
    const char *place = getenv("TMPDIR");
    if (!top->folder) {
        top->folder = xformat("%s/jitscope-top-XXXXXX", place && *place == '/' ? place : "/tmp");
        if (!mkdtemp(top->folder))
            message_warn("cannot make %s: %s; set TMPDIR to a folder of yours", top->folder,
                         strerror(errno));
    }
    char *name = dump_folder_name((uint32_t)pid, ++top->dump_count);
    char *folder = xformat("%s/%s", top->folder, name);
    mkdir(folder, 0700);
    char *path = jit_file_path(folder, JIT_FILE_DUMP, (uint32_t)pid);
    free(folder);
    free(name);
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void capture_frames(void *context, pid_t pid, struct frame_capture *capture)
{
    const struct top *top = context;
    sampler_capture_frames(top->sampler, pid, capture);
}

static bool start_sampling(struct top *top)
{
    struct record_sink sink = {take_record, top};
    top->walker = walker_new(&(struct walker_options){.next = sink,
                                                      .markers = sink,
                                                      .no_readers = top->switches,
                                                      .sources = top->sources,
                                                      .context = top,
                                                      .place_dump = place_dump,
                                                      .capture_frames = capture_frames});
    top->sampler = sampler_open(&top->target, &top->options, walker_sink(top->walker));
    if (!top->sampler)
        return false;
    struct perf_event_attr attr = walker_attr(sampler_attr(top->sampler));
    top->recording =
        recording_open_stream(&attr, sizeof attr, NULL, &(struct recording_options){0});
    return true;
}

static void open_hosts(struct top *top)
{
    for (size_t i = 0; i < top->target.processes.count; i++) {
        pid_t pid = top->target.processes.items[i].pid;
        struct live_host *host = live_host_open(pid);
        if (host) {
            *vec_push(&top->hosts) = (struct host){top, pid, live_new(host)};
        } else if (i < top->target.named && errno != ENOENT && errno != ESRCH) {
            char *reason = live_explain(pid, errno);
            message_warn("%s", reason);
            free(reason);
        }
    }
}

/* Either the reader or the sampler is enough for a view. */
static bool start(struct top *top)
{
    if (!target_attach(&top->target, &top->pids))
        return false;
    if (top->switches && !sampling_load_agents(&top->target, &top->options))
        return false;
    open_hosts(top);
    if (!start_sampling(top))
        return first_host(top) && live_scope_count(first_host(top)) > 0;
    top->began = clock_now();
    sampler_poll(top->sampler, 0);
    follow_hosts(top, true);
    top->history = 0;
    return true;
}

static void drop_summary(struct top *top)
{
    if (top->has_summary)
        summary_free(&top->summary);
    top->has_summary = false;
}

static void stop(struct top *top)
{
    drop_summary(top);
    if (top->sampler)
        sampler_close(top->sampler);
    if (top->walker)
        walker_finish(top->walker);
    if (top->folder)
        nftw(top->folder, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
    free(top->folder);
    top->folder = NULL;
    top->walker = NULL;
    recording_free(top->recording);
    while (top->hosts.count)
        live_free(top->hosts.items[--top->hosts.count].live);
    target_free(&top->target);
    top->sampler = NULL;
    top->recording = NULL;
}

static void read_counters(struct top *top)
{
    struct readings readings = {0};
    proc_stat(top->pids.items[0], &top->stat);
    if (first_host(top))
        live_read_counters(first_host(top), &readings);
    top_counters_advance(&top->counters, &readings);
}

static void end_interval(struct top *top)
{
    uint64_t now = clock_now();
    top->seconds = (double)(now - top->began) / 1e9;
    top->began = now;
    read_counters(top);
    if (!top->sampler)
        return;
    follow_hosts(top, true);
    drop_summary(top);
    recording_update(top->recording);
    struct profile *profile = recording_profile(top->recording);
    view_apply(profile, &top->frames);
    top->summary = summary_make(profile, &(struct summary_options){.by = BY_FUNCTION});
    top->has_summary = true;
    profile->samples.count = 0;
}

static void draw(const struct top *top)
{
    struct top_frame frame = {(uint32_t)top->pids.items[0], top->stat.name, &top->counters,
                              top->has_summary ? &top->summary : NULL, top->seconds};
    if (top->full_screen) {
        struct screen_size size = screen_begin_frame();
        top_write(stdout, &frame, size.rows, size.columns);
        screen_end_frame();
    } else {
        top_write(stdout, &frame, top->counters.readings.all.count + BATCH_FUNCTIONS,
                  BATCH_COLUMNS);
        putchar('\n');
        fflush(stdout);
    }
}

/* False once the process has ended. */
static bool tick(struct top *top)
{
    if (!top->sampler) {
        poll(NULL, 0, TICK_MS);
        return !target_has_ended(&top->target);
    }
    bool running = sampler_poll(top->sampler, walker_poll_ms(top->walker));
    walker_tick(top->walker);
    follow_hosts(top, false);
    return running;
}

static bool holds_too_much(const struct top *top)
{
    return top->recording &&
           top->history + recording_profile(top->recording)->stacks.count > MOST_HISTORY;
}

/* The last one stays, for start to say that it is gone. */
static void forget_ended(proc_ids *pids)
{
    size_t kept = 0;
    for (size_t i = 0; i < pids->count; i++)
        if (!proc_has_ended(pids->items[i]))
            pids->items[kept++] = pids->items[i];
    pids->count = kept ? kept : 1;
}

static int watch(struct top *top)
{
    top->began = clock_now();
    read_counters(top);
    if (top->full_screen)
        draw(top);
    int64_t frames = 0;
    for (enum screen_event event; (event = screen_poll()) != SCREEN_QUIT;) {
        if (event == SCREEN_REDRAW)
            draw(top);
        if (event == SCREEN_SUSPEND || holds_too_much(top)) {
            stop(top); /* a process that we trace would stop with us */
            if (event == SCREEN_SUSPEND)
                screen_suspend();
            forget_ended(&top->pids);
            if (!start(top))
                return STATUS_FAILED;
        }
        if (!tick(top)) {
            message_note("process %d has ended", top->pids.items[0]);
            break;
        }
        if ((double)(clock_now() - top->began) < top->interval * 1e9)
            continue;
        end_interval(top);
        draw(top);
        if (++frames == top->count)
            break;
    }
    return STATUS_OK;
}

int cmd_top(int argc, char **argv)
{
    struct top top = {.options = {.frequency = DEFAULT_FREQUENCY,
                                  .stack_bytes = WALKER_STACK_BYTES,
                                  .walked = true},
                      .frames.for_people = true,
                      .interval = 1};
    parse(argc, argv, &top);
    if (!top.pids.count)
        return message_usage(argv[0], "say which process: -p PID");
    int status = STATUS_FAILED;
    if (top.count == 0)
        screen_wait_for_foreground();
    top.sources = source_keeper_new(&(struct keeper_options){.folder = -1});
    if (start(&top)) {
        top.full_screen = screen_open(top.count == 0);
        status = watch(&top);
        screen_close();
    }
    stop(&top);
    source_keeper_finish(top.sources);
    top_counters_free(&top.counters);
    free(top.hosts.items);
    free(top.pids.items);
    return status;
}
