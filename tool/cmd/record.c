#include "cmd/commands.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/message.h"
#include "base/number.h"
#include "base/text.h"
#include "cmd/record_options.h"
#include "jitfiles/file_names.h"
#include "perfdata/writer.h"
#include "record/environment.h"
#include "record/gather.h"
#include "record/hosts.h"
#include "record/supervisor.h"
#include "sample/sampler.h"
#include "walk/walker.h"

enum {
    TICK_MS = 20 /* how soon we reach for the files of a new process */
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
    const struct record_options options = record_options_parse(argc, argv);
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
