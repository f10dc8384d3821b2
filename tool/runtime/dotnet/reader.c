#include "runtime/dotnet/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/number.h"
#include "base/path.h"
#include "linux/proc.h"
#include "runtime/dotnet/frames.h"
#include "runtime/dotnet/relay.h"

enum {
    FIRST_VERSION = 8,
    LAST_VERSION = 10,
    LARGEST_DATA = 16 << 20,
    MOST_HELD_EVENTS = 1 << 16,
    LATEST_SAMPLE_NS = 500000000, /* how long after its time one may still come */
    LATEST_EVENT_NS = 250000000
};

struct reader {
    struct reader_process *process;
    int root; /* the process's, which outlasts it */
    struct file_opener opener;
    struct images images;
    struct methods *methods;
    struct frames *frames;

    struct relay relay;
    struct nettrace streams[2]; /* by channel */
    struct event_decoder decoders[2];
    uint64_t start_time, clock_offset;
    uint64_t last_event_time;
    bool has_rundown, is_over;
};

/* ---- Versions ---- */

static bool is_known(unsigned long version)
{
    return version >= FIRST_VERSION && version <= LAST_VERSION;
}

/* `dotnet` chooses among the versions that are installed beside it. */
static bool knows(const char *program)
{
    char *real = realpath(program, NULL);
    char *pattern = path_beside(real ? real : program, "shared/Microsoft.NETCore.App/*");
    glob_t found = {0};
    bool known = glob(pattern, 0, NULL, &found) != 0;
    for (size_t i = 0; i < found.gl_pathc; i++)
        known |= is_known(strtoul(path_base_name(found.gl_pathv[i]), NULL, 10));
    globfree(&found);
    free(pattern);
    free(real);
    return known;
}

/* 0 if the file does not say. */
static unsigned read_version(struct module *module)
{
    static const char mark[] = "@(#)Version ";
    uint64_t size = 0, address = module_section(module, ".data", &size);
    size = number_min(size, LARGEST_DATA);
    char *data = xcalloc(1, size + 1);
    const char *found =
        module_read(module, address, data, size) ? memmem(data, size, mark, strlen(mark)) : NULL;
    unsigned version = found ? (unsigned)strtoul(found + strlen(mark), NULL, 10) : 0;
    free(data);
    return version;
}

/* ---- Files ---- */

static struct input *open_file(const struct file_opener *opener, const char *path)
{
    const struct reader *reader = opener->context;
    char name[32];
    int length = snprintf(name, sizeof name, "/proc/%d/root/", reader->process->pid);
    if (strncmp(path, name, (size_t)length) == 0)
        path += length - 1;
    int fd = proc_open_in_root(reader->root, path, O_PATH);
    if (fd < 0)
        return NULL;
    snprintf(name, sizeof name, "/proc/self/fd/%d", fd);
    struct input *file = input_open(name, "file", INPUT_QUIET);
    close(fd);
    return file;
}

/* ---- Events ---- */

/* A time namespace shifts the process's clock. Its stream then started at no possible time. */
static void set_clock(struct reader *reader, uint64_t stream_start)
{
    uint64_t now = clock_now();
    if (stream_start < reader->start_time || stream_start > now)
        reader->clock_offset = now - stream_start;
    reader->last_event_time = stream_start + reader->clock_offset;
}

static void take_event(void *context, const struct nettrace_event *raw)
{
    struct reader *reader = context;
    struct nettrace_event event = *raw;
    bool is_live = event.provider == PROVIDER_RUNTIME;
    event.time += reader->clock_offset;
    if (is_live)
        reader->last_event_time = number_max(reader->last_event_time, event.time);
    event_decode(&reader->decoders[is_live ? RELAY_LIVE : RELAY_RUNDOWN], &event);
}

static void take_packet(void *context, enum relay_channel channel, const void *bytes, size_t size)
{
    struct reader *reader = context;
    if (channel == RELAY_PROBLEM) {
        reader->process->give_up(reader->process, bytes);
        return;
    }
    struct nettrace *stream = &reader->streams[channel];
    nettrace_feed(stream, bytes, size);
    if (!reader->last_event_time && stream->start_time)
        set_clock(reader, stream->start_time);
    if (stream->state == NETTRACE_DAMAGED)
        reader->process->give_up(reader->process, ".NET's events are in a form that is not known");
    reader->has_rundown |= channel == RELAY_RUNDOWN && size == 0;
}

/* The rundown goes first, since the live events may undo what it says. */
static void apply_events(struct reader *reader, uint64_t time)
{
    methods_apply(reader->methods, &reader->decoders[RELAY_RUNDOWN].events, UINT64_MAX);
    methods_apply(reader->methods, &reader->decoders[RELAY_LIVE].events, time);
}

/* A process that is killed takes its last events with it. */
static void end_events(struct reader *reader)
{
    apply_events(reader, UINT64_MAX);
    uint64_t trusted = reader->last_event_time;
    if (reader->streams[RELAY_LIVE].state == NETTRACE_OPEN && proc_has_ended(reader->process->pid))
        trusted = number_max(trusted, code_log_time(reader->process->log) - LATEST_EVENT_NS);
    if (reader->streams[RELAY_LIVE].state != NETTRACE_ENDED)
        methods_lose_track(reader->methods, trusted);
    reader->is_over = true;
}

/* An event waits for the samples that came before it and for its map, but not for ever. */
static uint64_t due_time(const struct reader *reader)
{
    uint64_t whole = event_decoder_whole_until(&reader->decoders[RELAY_LIVE]);
    return number_max(number_min(code_log_time(reader->process->log), whole),
                      clock_now() - LATEST_SAMPLE_NS);
}

static void tick(void *state)
{
    struct reader *reader = state;
    frames_expire(reader->frames);
    if (reader->is_over)
        return;
    /* Events come in bursts, and are in order of time only once a burst is whole. */
    bool is_in_burst = relay_poll(&reader->relay, take_packet, reader) &&
                       reader->decoders[RELAY_LIVE].events.count < MOST_HELD_EVENTS;
    if (reader->relay.socket < 0)
        end_events(reader);
    else if (reader->has_rundown && !is_in_burst)
        apply_events(reader, due_time(reader));
}

/* ---- The reader ---- */

static void *open_reader(struct reader_process *process, struct module *module)
{
    if (!module_export(module, "g_dacTable", NULL)) /* a single-file program has it too */
        return NULL;
    unsigned version = read_version(module);
    struct relay relay;
    uint64_t start_time = clock_now();
    if (!is_known(version) || !relay_start(&relay, process->pid, version)) {
        char *reason = is_known(version)
                           ? xformat("cannot start a process to read .NET: %s", strerror(errno))
                           : xformat("only .NET %d to %d can be read from outside", FIRST_VERSION,
                                     LAST_VERSION);
        process->give_up(process, reason);
        free(reason);
        return NULL;
    }
    struct reader *reader = xmalloc(sizeof *reader);
    *reader = (struct reader){.process = process,
                              .root = proc_open(process->pid, "root", O_PATH | O_DIRECTORY),
                              .opener = {open_file, reader},
                              .images = {.process = process, .opener = &reader->opener},
                              .relay = relay,
                              .streams = {{.take = take_event, .context = reader},
                                          {.take = take_event, .context = reader}},
                              .start_time = start_time};
    reader->methods = methods_new(&reader->images);
    reader->frames = frames_new(&reader->images, reader->methods);
    return reader;
}

static enum walk_step step(void *state, struct walk *walk)
{
    return frames_step(((struct reader *)state)->frames, walk);
}

static void close_reader(void *state)
{
    struct reader *reader = state;
    relay_finish(&reader->relay, take_packet, reader);
    if (!reader->is_over)
        end_events(reader);
    for (size_t i = 0; i < COUNT_OF(reader->streams); i++) {
        nettrace_free(&reader->streams[i]);
        event_decoder_free(&reader->decoders[i]);
    }
    frames_free(reader->frames);
    methods_free(reader->methods);
    images_free(&reader->images);
    if (reader->root >= 0)
        close(reader->root);
    free(reader);
}

const struct runtime_reader dotnet_reader = {
    .knows = knows, .open = open_reader, .tick = tick, .step = step, .close = close_reader};
