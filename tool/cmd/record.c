#include "cmd/commands.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/archive.h"
#include "base/clock.h"
#include "base/message.h"
#include "base/number.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/record_period.h"
#include "jitfiles/period_names.h"
#include "linux/proc.h"
#include "record/backlog.h"
#include "record/census.h"
#include "record/environment.h"
#include "record/event_options.h"
#include "record/gather.h"
#include "record/packing.h"
#include "record/push.h"
#include "record/series.h"
#include "record/supervisor.h"

enum {
    TICK_MS = 20 /* how soon we reach for the files of a new process */
};

struct session {
    const struct record_options *options;
    struct period_owner owner;
    struct period period;
    struct gather *gather;
    struct target target;
    struct sampler *sampler;
    struct backlog backlog;
    struct supervisor supervisor;
    struct event_options events;
    struct pusher pusher;
    struct perf_file_totals totals;
    char *to_pack; /* the recording's folder, if that is to become one file */
    bool failed;

    /* With --every. */
    struct output_folder parent;
    struct census *census;
    bool dumps_are_fresh;
    uint64_t period_count;
};

/* Where runtimes may write for as long as they run. */
static const struct output_folder *home_folder(const struct session *session)
{
    return session->census ? &session->parent : &session->period.folder;
}

/* ---- Starting ---- */

static void take_record(void *context, const struct perf_event_header *record)
{
    struct session *session = context;
    if (session->census && !census_note(session->census, record))
        return;
    /* Once for each delivery, since the walker reads the copies. */
    if (session->census && !session->dumps_are_fresh)
        gather_update_dumps(session->gather);
    session->dumps_are_fresh = true;
    session->period.sink.take(session->period.sink.context, record);
}

static void capture_frames(void *context, pid_t pid, struct frame_capture *capture)
{
    struct session *session = context;
    backlog_capture_frames(&session->backlog, session->sampler, pid, capture);
}

static bool open_sampler(struct session *session)
{
    session->backlog.next = (struct record_sink){take_record, session};
    session->sampler =
        sampler_open(&session->target, &session->options->sampler, backlog_sink(&session->backlog));
    return session->sampler && period_describe(&session->period, sampler_attr(session->sampler));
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
        hosts_attach(session->period.hosts, target->processes.items[i].pid);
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
    struct environment_options wishes = {options->command, home_folder(session), options->switches,
                                         options->sampler.stack_bytes && !options->sampler.walked,
                                         options->verbose};
    char *notice = options->no_environment ? NULL : environment_apply(&wishes);
    struct command *command = &session->supervisor.command;
    int status = STATUS_FAILED;
    char **words = options->events ? event_options_apply(&session->events, options->command)
                                   : options->command;
    if (supervisor_prepare(&session->supervisor, words, session->gather)) {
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

/* ---- Periods ---- */

static bool open_period(struct session *session, struct period *period)
{
    const char *folder = session->to_pack ? session->to_pack : session->options->folder;
    char *path = session->census ? period_path_now(folder) : xstrdup(folder);
    bool opened = period_open(period, &session->owner, path);
    free(path);
    return opened;
}

/* `next` is the path of the period that follows, or NULL. */
static void close_period(struct session *session, struct period *period, bool started,
                         const char *next)
{
    const struct record_options *options = session->options;
    struct perf_file_totals totals;
    char *path = xstrdup(period->path);
    session->failed |= !period_close(period, started, &totals);
    if (started && session->census)
        pusher_send(&session->pusher, path);
    free(path);
    session->totals.samples += totals.samples;
    session->totals.lost += totals.lost;
    session->period_count++;
    if (options->keep && started)
        series_prune(options->folder, options->keep, next);
}

static void take_replayed(void *context, const struct perf_event_header *record)
{
    const struct record_sink *sink = &((struct session *)context)->period.sink;
    sink->take(sink->context, record);
}

static void resume_process(void *context, struct record_id id)
{
    struct session *session = context;
    struct record_sink markers = period_marker_sink(&session->period);
    gather_put_markers(session->gather, id, &markers);
    hosts_resume(session->period.hosts, (pid_t)id.pid, !session->options->command);
}

/* Ends one recording and starts the next, while the sampler runs on. False if that fails. */
static bool turn_period(struct session *session)
{
    struct period *period = &session->period, next;
    backlog_hold(&session->backlog, session->sampler);
    period_keep_in_place(period);
    bool opened = open_period(session, &next);
    if (opened) {
        period_stop(period);
        period->is_whole &= gather_cut(session->gather);
        struct period ended = *period;
        *period = next;
        period_start(period);
        period_describe(period, sampler_attr(session->sampler));
        gather_resume(session->gather);
        census_replay(session->census, &(struct record_sink){take_replayed, session},
                      resume_process);
        hosts_tick(period->hosts);
        close_period(session, &ended, true, period->path);
    }
    backlog_release(&session->backlog);
    malloc_trim(0); /* or we would keep what the busiest period took */
    session->failed |= !opened;
    return opened;
}

/* ---- Sampling ---- */

/* Runs after each poll, and says whether to go on. */
static bool tick(struct session *session)
{
    struct period *period = &session->period;
    session->dumps_are_fresh = false;
    if (period->walker)
        walker_tick(period->walker);
    gather_tick(session->gather, perf_file_is_in(period->file, period->folder.path));
    hosts_tick(period->hosts);
    return supervisor_tick(&session->supervisor, session->sampler) &&
           perf_file_flush(period->file) == 0;
}

/* False if something else ended the sampling first. */
static bool sample_until(struct session *session, uint64_t end)
{
    for (uint64_t now; (now = clock_now()) < end;) {
        const struct walker *walker = session->period.walker;
        uint64_t left_ms = (end - now) / 1000000 + 1;
        uint64_t tick_ms = (uint64_t)(walker ? walker_poll_ms(walker) : TICK_MS);
        bool running = sampler_poll(session->sampler, (int)number_min(left_ms, tick_ms));
        if (!tick(session) || !running)
            return false;
    }
    return true;
}

/* Periods keep in step with the start. After a delay, none is shorter than half its length. */
static uint64_t next_turn(uint64_t start, uint64_t length)
{
    return length ? start + ((clock_now() - start + length / 2) / length + 1) * length : UINT64_MAX;
}

/* True if it was the time that ran out. */
static bool sample(struct session *session)
{
    const struct record_options *options = session->options;
    uint64_t start = clock_now(), length = (uint64_t)(options->period * 1e9 + 0.5);
    uint64_t end = options->seconds > 0 ? start + (uint64_t)(options->seconds * 1e9) : UINT64_MAX;
    for (uint64_t turn; (turn = next_turn(start, length)) < end;)
        if (!sample_until(session, turn) || !turn_period(session) || !tick(session))
            return false;
    return sample_until(session, end);
}

/* ---- Finishing ---- */

static void summarise(const struct session *session)
{
    const struct record_options *options = session->options;
    struct perf_file_totals totals = session->totals;
    if (totals.lost)
        message_warn("%" PRIu64 " samples or other records were lost, because they came faster "
                     "than they could be saved; lower the rate with -F",
                     totals.lost);
    bool is_default = strcmp(options->folder, DEFAULT_FOLDER) == 0;
    uint64_t count = session->period_count;
    char *quoted = text_quote_path(options->folder);
    char *place = !session->census ? xstrdup(options->folder)
                  : options->keep && count > options->keep
                      ? xformat("%" PRIu64 " periods, of which %s keeps the last %zu", count,
                                options->folder, options->keep)
                      : xformat("%" PRIu64 " period%s below %s", count, count == 1 ? "" : "s",
                                options->folder);
    message_note("%" PRIu64 " sample%s in %s; see them with `jitscope report%s%s`", totals.samples,
                 totals.samples == 1 ? "" : "s", place, is_default ? "" : " ",
                 is_default ? "" : quoted);
    free(place);
    free(quoted);
}

static int record(struct session *session)
{
    const struct record_options *options = session->options;
    struct period *period = &session->period;
    session->gather = gather_new(&period->folder, home_folder(session)->scratch,
                                 period_file_sink(period), options->command != NULL);
    session->owner.binaries =
        binary_keeper_new(options->sources.source_path, gather_sink(session->gather));
    period_start(period);
    int status = options->command ? launch(session) : attach(session);
    bool started = status == 0;
    bool timed_out = started && sample(session);
    if (session->sampler)
        sampler_close(session->sampler);
    target_free(&session->target);
    period_stop(period);
    if (started)
        status = supervisor_finish(&session->supervisor, timed_out);
    supervisor_free(&session->supervisor);

    bool has_samples = started && period_keep_in_place(period);
    period->is_whole &= gather_finish(session->gather);
    binary_keeper_free(session->owner.binaries);
    close_period(session, period, started, NULL);
    bool in_place = !has_samples || !session->to_pack ||
                    packing_finish(session->to_pack, options->folder, !session->failed);
    session->failed |= !in_place;
    if (has_samples && in_place && !session->census)
        pusher_send(&session->pusher, options->folder);
    if (has_samples && in_place)
        summarise(session);
    return status == 0 && session->failed ? STATUS_FAILED : status;
}

static int record_periods(struct session *session)
{
    if (!output_folder_open_parent(&session->parent, session->options->folder))
        return STATUS_FAILED;
    session->census = census_new();
    int status = open_period(session, &session->period) ? record(session) : STATUS_FAILED;
    census_free(session->census);
    output_folder_close_parent(&session->parent);
    return status;
}

static int record_once(struct session *session)
{
    const char *path = session->options->folder;
    if (archive_is_named(path) && !path_is_folder(path) &&
        !(session->to_pack = packing_begin(path)))
        return STATUS_FAILED;
    int status = open_period(session, &session->period) ? record(session) : STATUS_FAILED;
    if (session->to_pack)
        (void)rmdir(session->to_pack); /* if nothing was recorded */
    free(session->to_pack);
    return status;
}

static bool start_pusher(struct session *session)
{
    const struct record_options *options = session->options;
    struct push_options push = options->push;
    struct proc_stat first = {0};
    if (!options->command)
        proc_stat(options->pids.items[0], &first);
    push.program = options->command ? options->command[0] : first.name;
    push.is_wall = options->wall;
    return pusher_start(&session->pusher, &push);
}

int cmd_record(int argc, char **argv)
{
    const struct record_options options = record_options_parse(argc, argv);
    struct session session = {
        .options = &options,
        .owner = {.options = &options, .context = &session, .capture_frames = capture_frames}};
    if (options.push.url && !start_pusher(&session))
        return STATUS_FAILED;
    int status = STATUS_FAILED;
    if (!options.events || !options.command || event_options_open(&session.events)) {
        if (options.events)
            session.owner.events_folder = options.command ? session.events.logs : "";
        status = options.period > 0 ? record_periods(&session) : record_once(&session);
        event_options_finish(&session.events);
    }
    pusher_finish(&session.pusher);
    free(options.push.labels.items);
    free(options.pids.items);
    return status;
}
