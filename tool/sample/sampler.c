#include "sample/sampler.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/message.h"
#include "linux/cpu.h"
#include "linux/descriptors.h"
#include "runtime/reader.h"
#include "sample/merge.h"
#include "sample/moved_text.h"
#include "sample/perf_events.h"

struct sampler {
    struct moved_text *moved_text;
    struct sampler_options options;
    struct target *target;
    struct perf_event_attr attr;
    struct perf_events *events;   /* NULL for the ptrace sampler */
    struct tracer_thread *tracer; /* with `events`, NULL until frames are captured */
    struct merge merge;
    bool introduced, closing;
};

static struct perf_event_attr make_attr(const struct sampler_options *options)
{
    struct perf_event_attr attr = {
        .type = options->event->type,
        .size = PERF_ATTR_SIZE_VER5, /* the fields that we use, which any perf can read */
        .config = options->event->config,
        .sample_freq = options->frequency,
        .sample_type = RECORD_SAMPLE_TYPE,
        .freq = 1,
        .inherit = 1,
        .exclude_hv = 1,
        .exclude_guest = 1,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    if (options->stack_bytes) {
        attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr.sample_regs_user = cpu_sample_mask;
        attr.sample_stack_user = options->stack_bytes;
        attr.exclude_callchain_user = attr.mmap_data = !options->walked;
    }
    return attr;
}

static struct refusal start_perf(struct sampler *sampler)
{
    struct sampler_options options = sampler->options;
    int64_t most = proc_setting("kernel/perf_event_max_sample_rate");
    bool too_fast = most > 0 && options.frequency > most;
    if (too_fast)
        options.frequency = (uint32_t)most;
    sampler->attr = make_attr(&options);
    struct refusal refusal;
    sampler->events = perf_events_open(sampler->target, &sampler->attr, &refusal);
    if (refusal.error)
        return refusal;
    sampler->merge.rings = perf_events_rings(sampler->events);
    sampler->merge.handover = handover_new(sampler->events, &sampler->attr);
    if (too_fast) {
        message_warn("sampling at %" PRId64 " Hz, which is kernel.perf_event_max_sample_rate",
                     most);
        sampler->options = options;
    }
    return refusal;
}

static struct refusal start_ptrace(struct sampler *sampler)
{
    sampler->attr = make_attr(&sampler->options);
    sampler->attr.exclude_kernel = 1;
    sampler->tracer = tracer_thread_new(&sampler->options, sampler->target, false);
    return tracer_thread_start(sampler->tracer);
}

static bool fail(const struct sampler *sampler, struct refusal refusal, enum sampler_kind kind)
{
    const char *event = sampler->options.event->name;
    int error = refusal.error;
    if (kind == SAMPLER_PERF && (error == ENOENT || error == EOPNOTSUPP || error == ENODEV)) {
        message_fail("this machine cannot sample %s, as is usual for hardware events in a "
                     "virtual machine; leave out -e to sample CPU time",
                     event);
        return false;
    }
    const struct sampled_event *wanted = sampler->options.event;
    int64_t level = proc_setting("kernel/perf_event_paranoid");
    if (sampled_event_needs_kernel(wanted->type, wanted->config) && level > 1 &&
        (error == EACCES || error == EPERM)) {
        message_fail("cannot sample %s, which happen in the kernel: kernel.perf_event_paranoid is "
                     "%" PRId64 ", and must be 1 or less without CAP_PERFMON; --wall shows where "
                     "threads block without it",
                     event, level);
        return false;
    }
    char *reason = refusal_reason(refusal, kind);
    message_fail("cannot sample %s in process %d: %s", event, refusal.pid, reason);
    free(reason);
    return false;
}

static bool start(struct sampler *sampler)
{
    const struct sampler_options *options = &sampler->options;
    bool is_time = sampled_event_is_time(options->event);
    struct refusal by_perf = {0};
    if (options->kind != SAMPLER_PTRACE) {
        by_perf = start_perf(sampler);
        if (!by_perf.error)
            return true;
        if (options->kind == SAMPLER_PERF || !is_time || by_perf.error == ESRCH)
            return fail(sampler, by_perf, SAMPLER_PERF);
    } else if (!is_time) {
        message_fail("the ptrace sampler measures CPU time only, not %s", options->event->name);
        return false;
    }
    struct refusal by_ptrace = start_ptrace(sampler);
    if (by_ptrace.error)
        return fail(sampler, by_ptrace, SAMPLER_PTRACE);
    if (by_perf.error && !options->quiet)
        message_note("perf_event_open is not available here (%s), so sampling through ptrace",
                     by_perf.error == ENOBUFS ? "ulimit -l is too low" : strerror(by_perf.error));
    return true;
}

static void free_sampler(struct sampler *sampler)
{
    if (sampler->tracer)
        tracer_thread_free(sampler->tracer);
    if (sampler->events) {
        handover_free(sampler->merge.handover);
        perf_events_close(sampler->events);
    }
    moved_text_free(sampler->moved_text);
    free(sampler);
}

struct sampler *sampler_open(struct target *target, const struct sampler_options *options,
                             struct record_sink sink)
{
    struct sampler *sampler = xcalloc(1, sizeof *sampler);
    sampler->options = *options;
    sampler->target = target;
    sampler->moved_text = moved_text_new(sink);
    sampler->merge.sink = moved_text_sink(sampler->moved_text);
    if (!options->event)
        sampler->options.event = &sampled_events[0];
    if (!options->frequency)
        sampler->options.frequency = SAMPLER_DEFAULT_FREQUENCY;
    descriptors_raise_limit();
    if (start(sampler))
        return sampler;
    free_sampler(sampler);
    return NULL;
}

/* The kernel reports only changes. */
static void describe_process(pid_t pid, bool tables, const struct record_sink *sink)
{
    proc_ids threads = proc_threads(pid);
    proc_mappings mappings = {0};
    for (size_t i = 0; i < threads.count; i++) {
        pid_t tid = threads.items[i];
        struct record_id id = {(uint32_t)pid, (uint32_t)tid, 0};
        struct proc_stat stat;
        if (!proc_stat(tid, &stat))
            continue;
        if (tid != pid)
            emit_task(sink, PERF_RECORD_FORK, id, id.pid);
        emit_comm(sink, id, stat.name, false);
        if (!mappings.count) /* a first thread that has exited shows none */
            mappings = proc_read_mappings(tid, tables);
    }
    struct record_id id = {(uint32_t)pid, (uint32_t)pid, 0};
    for (size_t i = 0; i < mappings.count; i++)
        emit_mmap(sink, id, &mappings.items[i].range, mappings.items[i].path);
    proc_free_mappings(&mappings);
    free(threads.items);
}

static void introduce(struct sampler *sampler)
{
    const struct target *target = sampler->target;
    struct record_sink sink = merge_sink(&sampler->merge);
    if (!sampler->attr.exclude_kernel)
        emit_kernel(&sink);
    for (size_t i = 0; i < target->processes.count && !target->launched; i++)
        describe_process(target->processes.items[i].pid, sampler->attr.mmap_data, &sink);
}

static void deliver(struct sampler *sampler)
{
    if (sampler->events && !sampler->introduced)
        introduce(sampler);
    sampler->introduced = true;
    merge_deliver(&sampler->merge, sampler->tracer);
}

bool sampler_poll(struct sampler *sampler, int timeout_ms)
{
    int end_fd = target_end_fd(sampler->target);
    if (!sampler->introduced && !sampler->target->launched)
        timeout_ms = 0; /* the process may not be there to describe for long */
    if (sampler->events)
        rings_wait(sampler->merge.rings, end_fd, timeout_ms);
    else
        poll(&(struct pollfd){end_fd, POLLIN, 0}, 1, timeout_ms);
    bool ended = target_has_ended(sampler->target);
    deliver(sampler);
    if (sampler->events)
        handover_tick(sampler->merge.handover);
    return !ended;
}

void sampler_capture_frames(struct sampler *sampler, pid_t pid, struct frame_capture *capture)
{
    if (sampler->closing) {
        capture->free(capture);
        return;
    }
    if (!sampler->tracer) {
        sampler->tracer = tracer_thread_new(&sampler->options, sampler->target, true);
        sampler_attach_again(sampler);
    }
    tracer_thread_capture(sampler->tracer, pid, capture);
}

void sampler_detach(struct sampler *sampler)
{
    if (sampler->tracer)
        tracer_thread_stop(sampler->tracer);
}

void sampler_attach_again(struct sampler *sampler)
{
    int error = sampler->tracer ? tracer_thread_start(sampler->tracer).error : 0;
    if (error)
        message_warn("cannot start the thread that traces the target: %s", strerror(error));
}

const struct perf_event_attr *sampler_attr(const struct sampler *sampler)
{
    return &sampler->attr;
}

void sampler_close(struct sampler *sampler)
{
    sampler->closing = true;
    sampler_detach(sampler);
    uint64_t lost = sampler->events ? perf_events_stop(sampler->events) : 0;
    deliver(sampler);
    /* A loss is announced with a ring's next record, so one at the very end never is. */
    uint32_t pid = (uint32_t)sampler->target->processes.items[0].pid;
    if (lost > sampler->merge.lost)
        emit_lost(&sampler->merge.sink, (struct record_id){pid, pid, clock_now()},
                  lost - sampler->merge.lost);
    free_sampler(sampler);
}
