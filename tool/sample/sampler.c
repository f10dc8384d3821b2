#include "sample/sampler.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/message.h"
#include "linux/cpu.h"
#include "linux/proc.h"
#include "runtime/reader.h"
#include "sample/backend.h"

struct sampler {
    struct sampler_options options;
    struct perf_event_attr attr;
    struct record_sink sink;
    const struct backend *backend;
    void *state;
    int end_fd; /* becomes readable when the process ends; -1 before Linux 5.3 */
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

/* Gives 0 or an errno. */
static int try_backend(struct sampler *sampler, const struct backend *backend)
{
    sampler->attr = make_attr(&sampler->options);
    sampler->backend = backend;
    sampler->state = backend->open(&sampler->options, &sampler->attr);
    return sampler->state ? 0 : errno;
}

static bool is_forbidden(int error)
{
    return error == EACCES || error == EPERM || error == ENOSYS;
}

static void explain_perf(const struct sampler_options *options, int error)
{
    const char *event = options->event->name;
    if (error == ESRCH)
        message_fail("process %d has ended", options->pid);
    else if (error == ENOENT || error == EOPNOTSUPP || error == ENODEV)
        message_fail("this machine cannot sample %s, as is usual for hardware events in a "
                     "virtual machine; leave out -e to sample CPU time",
                     event);
    else if (is_forbidden(error))
        message_fail("cannot sample %s in process %d: perf_event_open: %s; it needs a process of "
                     "your own and kernel.perf_event_paranoid at 2 or less, but --sampler ptrace "
                     "can sample CPU time without it",
                     event, options->pid, strerror(error));
    else
        message_fail("cannot sample %s in process %d: perf_event_open: %s; try --sampler ptrace",
                     event, options->pid, strerror(error));
}

static void explain_ptrace(pid_t pid, int error)
{
    pid_t tracer = (pid_t)proc_status(pid, "TracerPid", 10);
    if (error == ESRCH)
        message_fail("process %d has ended", pid);
    else if (tracer)
        message_fail("cannot sample process %d through ptrace: process %d already traces it", pid,
                     tracer);
    else
        message_fail("no permission to sample process %d (ptrace: %s); run as root, or as its "
                     "owner where kernel.yama.ptrace_scope allows it",
                     pid, strerror(error));
}

static bool start_backend(struct sampler *sampler)
{
    const struct sampler_options *options = &sampler->options;
    bool is_time = sampled_event_is_time(options->event);
    int refusal = 0;
    if (options->kind != SAMPLER_PTRACE) {
        refusal = try_backend(sampler, &perf_backend);
        if (!refusal)
            return true;
        if (options->kind == SAMPLER_PERF || !is_time || refusal == ESRCH) {
            explain_perf(options, refusal);
            return false;
        }
    } else if (!is_time) {
        message_fail("the ptrace sampler measures CPU time only, not %s", options->event->name);
        return false;
    }
    int error = try_backend(sampler, &ptrace_backend);
    if (error)
        explain_ptrace(options->pid, error);
    else if (refusal)
        message_note("perf_event_open is not available here (%s), so sampling through ptrace",
                     strerror(refusal));
    return !error;
}

/* Both backends hold descriptors for every thread. */
static void allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

struct sampler *sampler_open(const struct sampler_options *options, struct record_sink sink)
{
    pid_t process = (pid_t)proc_status(options->pid, "Tgid", 10);
    if (process != options->pid) {
        if (process)
            message_fail("%d is a thread; give its process, %d", options->pid, process);
        else
            message_fail("there is no process %d in /proc", options->pid);
        return NULL;
    }
    struct sampler *sampler = xcalloc(1, sizeof *sampler);
    sampler->options = *options;
    sampler->sink = sink;
    if (!options->event)
        sampler->options.event = &sampled_events[0];
    if (!options->frequency)
        sampler->options.frequency = SAMPLER_DEFAULT_FREQUENCY;
    allow_many_files();
    if (!start_backend(sampler)) {
        free(sampler);
        return NULL;
    }
    sampler->end_fd = (int)syscall(SYS_pidfd_open, options->pid, 0);
    return sampler;
}

bool sampler_poll(struct sampler *sampler, int timeout_ms)
{
    sampler->backend->wait(sampler->state, sampler->end_fd, timeout_ms);
    bool ended = proc_has_ended(sampler->options.pid);
    sampler->backend->drain(sampler->state, &sampler->sink);
    return !ended;
}

void sampler_capture_frames(struct sampler *sampler, pid_t pid, struct frame_capture *capture)
{
    (void)sampler;
    message_warn("process %d is not stopped at its samples, so its stacks are native only", pid);
    capture->free(capture);
}

const struct perf_event_attr *sampler_attr(const struct sampler *sampler)
{
    return &sampler->attr;
}

void sampler_close(struct sampler *sampler)
{
    sampler->backend->close(sampler->state, &sampler->sink);
    if (sampler->end_fd >= 0)
        close(sampler->end_fd);
    free(sampler);
}
