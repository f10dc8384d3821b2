#include "cmd/record_period.h"

#include <errno.h>
#include <stdlib.h>

#include "base/message.h"
#include "jitfiles/file_names.h"

bool period_open(struct period *period, const struct period_owner *owner, const char *path)
{
    *period = (struct period){.owner = owner, .is_whole = true};
    if (!output_folder_open(&period->folder, path))
        return false;
    period->file = perf_file_create(period->folder.fd);
    if (!period->file) {
        message_fail("cannot write %s/" PERF_FILE_NAME ": %s", path, message_cause(errno));
        output_folder_close(&period->folder, RECORDING_NOT_STARTED);
        return false;
    }
    period->path = xstrdup(path);
    return true;
}

/* ---- Sinks ---- */

static void write_record(void *context, const struct perf_event_header *record)
{
    struct record_sink file = perf_file_sink(((struct period *)context)->file);
    file.take(file.context, record);
}

struct record_sink period_file_sink(struct period *period)
{
    return (struct record_sink){write_record, period};
}

static void take_marker(void *context, const struct perf_event_header *record)
{
    struct period *period = context;
    if (period->walker)
        walker_follow_dump(period->walker, (const struct record_mmap *)record);
    write_record(period, record);
}

struct record_sink period_marker_sink(struct period *period)
{
    return (struct record_sink){take_marker, period};
}

/* ---- Reading the processes ---- */

static char *place_dump(void *context, pid_t pid)
{
    const struct period *period = context;
    char *folder = output_folder_make_dump_folder(&period->folder, (uint32_t)pid);
    char *path = jit_file_path(folder, JIT_FILE_DUMP, (uint32_t)pid);
    free(folder);
    return path;
}

static void capture_frames(void *context, pid_t pid, struct frame_capture *capture)
{
    const struct period_owner *owner = ((struct period *)context)->owner;
    owner->capture_frames(owner->context, pid, capture);
}

static uint64_t wait_period(const struct record_options *options)
{
    uint32_t frequency = options->sampler.frequency;
    return options->wall ? 1000000000 / (frequency ? frequency : SAMPLER_DEFAULT_FREQUENCY) : 0;
}

static void start_walker(struct period *period)
{
    const struct record_options *options = period->owner->options;
    struct keeper_options sources = options->sources;
    sources.folder = options->no_sources ? -1 : period->folder.fd;
    sources.folder_path = period->path;
    period->sources = source_keeper_new(&sources);
    period->walker =
        walker_new(&(struct walker_options){.next = period->sink,
                                            .markers = period_file_sink(period),
                                            .launched = options->command != NULL,
                                            .no_readers = options->switches,
                                            .wait_period = wait_period(options),
                                            .events_folder = period->owner->events_folder,
                                            .sources = period->sources,
                                            .context = period,
                                            .place_dump = place_dump,
                                            .capture_frames = capture_frames});
    period->sink = walker_sink(period->walker);
}

void period_start(struct period *period)
{
    period->hosts = hosts_new(&period->folder, period_marker_sink(period),
                              binary_keeper_sink(period->owner->binaries));
    period->sink = hosts_sink(period->hosts);
    if (period->owner->options->sampler.walked)
        start_walker(period);
}

bool period_describe(struct period *period, const struct perf_event_attr *sampled)
{
    const struct record_options *options = period->owner->options;
    struct perf_event_attr attr = period->walker ? walker_attr(sampled) : *sampled;
    perf_file_describe(period->file, &attr, options->sampler.event->name, options->words);
    return perf_file_flush(period->file) == 0;
}

void period_stop(struct period *period)
{
    period->is_whole &= !period->walker || walker_finish(period->walker);
    period->walker = NULL;
    period->excerpts = binary_keeper_cut(period->owner->binaries, period->sources);
    period->is_whole &= !period->sources || source_keeper_finish(period->sources);
    period->is_whole &= hosts_finish(period->hosts);
}

/* ---- Closing ---- */

bool period_keep_in_place(struct period *period)
{
    if (perf_file_is_in(period->file, period->folder.path))
        return true;
    period->is_whole = false;
    int error = output_folder_remake(&period->folder)
                    ? perf_file_move_to(period->file, period->folder.fd)
                    : errno;
    if (error)
        message_fail("%s was removed while recording, and cannot be written again: %s; choose a "
                     "folder that the command leaves alone with -o",
                     period->path, message_cause(error));
    else
        message_fail("%s was removed while recording. The samples are saved again, but the files "
                     "that were in it are lost; choose a folder that the command leaves alone with "
                     "-o",
                     period->path);
    return !error;
}

static bool save_excerpts(struct period *period)
{
    int error = excerpts_save(period->folder.fd, &period->excerpts);
    if (error)
        message_warn("cannot write %s/" BINARY_STORE_FILE ": %s; native code has names only while "
                     "its files stay in place",
                     period->path, message_cause(error));
    free(period->excerpts.items);
    return !error;
}

bool period_close(struct period *period, bool started, struct perf_file_totals *totals)
{
    int error = perf_file_close(period->file, totals);
    if (error)
        message_fail("cannot write %s/" PERF_FILE_NAME ": %s%s", period->path, message_cause(error),
                     started ? "; the recording ends there" : "");
    bool is_whole = save_excerpts(period) && period->is_whole && !error;
    output_folder_close(&period->folder, !started   ? RECORDING_NOT_STARTED
                                         : is_whole ? RECORDING_WHOLE
                                                    : RECORDING_INCOMPLETE);
    free(period->path);
    return is_whole;
}
