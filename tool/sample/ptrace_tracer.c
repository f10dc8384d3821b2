#include "sample/ptrace_tracer.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "sample/ptrace_sample.h"
#include "sample/ptrace_tasks.h"

#define MILLISECOND UINT64_C(1000000)
#define SECOND (1000 * MILLISECOND)
#define WAIT_FLAGS (__WALL | __WNOTHREAD | WNOHANG)

enum {
    SYSCALL_STOP = SIGTRAP | 0x80,
    DORMANT_TICKS = 500, /* a thread that has slept this long is looked at less often */
    DORMANT_STRIDE = 4
};

struct tracer {
    struct sampler_options options;
    struct traced_tasks tasks;
    uint64_t period;
    bool sampling, ended, leaving;
    struct record_sample *sample;
};

static long request(enum __ptrace_request what, pid_t tid, int data)
{
    return ptrace(what, tid, NULL, (void *)(intptr_t)data);
}

/* A running thread may only have been waiting for a CPU, which must not count. */
static bool has_earned_sample(const struct tracer *tracer, struct traced_thread *thread)
{
    uint64_t time = tasks_cpu_time(thread);
    if (!time)
        return true;
    int64_t period = (int64_t)tracer->period;
    if (time > thread->cpu_time)
        thread->unsampled += (int64_t)(time - thread->cpu_time);
    thread->cpu_time = time;
    if (thread->unsampled > 2 * period)
        thread->unsampled = 2 * period;
    if (thread->unsampled < period / 2)
        return false;
    thread->unsampled -= period;
    return true;
}

/* Nothing announces a new mapping, so we look when a sample suggests one, and now and then for a
 * jitdump's marker. A caller in no mapping is most often junk, so it is a weak hint. */
static bool needs_scan(const struct traced_process *process, const struct record_sample *sample)
{
    uint64_t age = sample->id.time - process->scanned;
    if (age > 50 * MILLISECOND || !tasks_is_mapped(process, sample->ip))
        return true;
    if (age < 10 * MILLISECOND)
        return false;
    if (!sample->depth) /* the callers are not known yet */
        return true;
    for (uint64_t i = 1; i < sample->depth; i++)
        if (!tasks_is_mapped(process, sample->chain[i]))
            return true;
    return false;
}

/* Repairs the thread's system call, and with `wanted` leaves a sample in tracer->sample. */
static bool inspect(struct tracer *tracer, struct traced_thread *thread, bool wanted)
{
    struct cpu_registers registers;
    if (!cpu_read(thread->tid, &registers))
        return false;
    call_repair_begin(&thread->repair, thread->tid, &registers);
    if (!wanted || !has_earned_sample(tracer, thread))
        return false;
    ptrace_take_sample(tracer->sample, thread->tid, &registers, tracer->options.stack_bytes);
    tracer->sample->id = tasks_id(thread, clock_now());
    tracer->sample->period = tracer->period;
    return true;
}

/* Whether the kernel would have dropped the signal, were the thread not traced. */
static bool is_ignored(pid_t tid, int signal)
{
    uint64_t bit = UINT64_C(1) << (signal - 1);
    if (signal == SIGCHLD || signal == SIGCONT || signal == SIGURG || signal == SIGWINCH)
        return !(proc_status(tid, "SigCgt", 16) & bit);
    return proc_status(tid, "SigIgn", 16) & bit;
}

static pid_t event_thread(pid_t tid)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);
    return (pid_t)message;
}

/* Takes the child on while its parent's mappings are still those that it inherited. Its own first
 * stop may have come already, and even its end. */
static void handle_fork(struct tracer *tracer, pid_t child)
{
    if (!tasks_find(&tracer->tasks, child) && proc_status(child, "TracerPid", 10))
        tasks_add(&tracer->tasks, child, clock_now());
}

static void handle_exec(struct tracer *tracer, struct traced_thread *thread)
{
    /* A thread that execs takes over the id of the process's first. */
    struct traced_thread *former = tasks_find(&tracer->tasks, event_thread(thread->tid));
    if (former && former != thread)
        tasks_remove(&tracer->tasks, former);
    tasks_exec(&tracer->tasks, thread);
    tracer->sampling = true;
}

static void handle_stop(struct tracer *tracer, struct traced_thread *thread, int signal, int event)
{
    bool interrupted = thread->interrupted, sampled = false;
    thread->interrupted = false; /* any stop uses the interrupt up */
    int passed_on = 0;
    if (signal == SYSCALL_STOP)
        call_repair_step(&thread->repair, thread->tid, tracer->leaving);
    else if (event == PTRACE_EVENT_EXEC)
        thread->repair.active = false;
    else
        call_repair_cancel(&thread->repair, thread->tid);

    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
        request(PTRACE_LISTEN, thread->tid, 0); /* job control: it stays stopped until SIGCONT */
        return;
    }
    if (event == PTRACE_EVENT_STOP) {
        sampled = inspect(tracer, thread, interrupted);
    } else if (event == PTRACE_EVENT_EXEC) {
        handle_exec(tracer, thread);
    } else if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK) {
        handle_fork(tracer, event_thread(thread->tid));
    } else if (event == PTRACE_EVENT_EXIT) {
        if (tracer->sampling && thread->tid == thread->process->pid)
            tasks_scan_mappings(&tracer->tasks, thread);
    } else if (!event && signal != SYSCALL_STOP) {
        passed_on = signal;
        if (is_ignored(thread->tid, signal))
            inspect(tracer, thread, false);
    }
    if (sampled && needs_scan(thread->process, tracer->sample))
        tasks_scan_mappings(&tracer->tasks, thread);
    request(thread->repair.active ? PTRACE_SYSCALL : PTRACE_CONT, thread->tid, passed_on);
    if (sampled)
        tracer->tasks.sink.take(tracer->tasks.sink.context, &tracer->sample->header);
}

/* Handles the news of one thread, if it has any. */
static void collect(struct tracer *tracer, pid_t tid)
{
    int status = 0;
    pid_t found = waitpid(tid, &status, WAIT_FLAGS);
    if (found == 0)
        return;
    struct traced_thread *thread = tasks_find(&tracer->tasks, tid);
    if (found < 0 || !WIFSTOPPED(status)) {
        if (thread)
            tasks_remove(&tracer->tasks, thread);
        return;
    }
    if (!thread) /* a new thread or child, which stops before its first instruction */
        thread = tasks_add(&tracer->tasks, tid, clock_now());
    if (thread)
        handle_stop(tracer, thread, WSTOPSIG(status), status >> 16);
    else
        request(PTRACE_DETACH, tid, 0);
}

/* Handles one piece of news. The exit status of the process itself is left for its parent. */
static bool collect_any(struct tracer *tracer)
{
    siginfo_t news = {0};
    if (waitid(P_ALL, 0, &news, WEXITED | WNOWAIT | WAIT_FLAGS) < 0)
        tracer->ended = true;
    if (!news.si_pid)
        return false;
    if (news.si_pid == tracer->options.pid && news.si_code != CLD_TRAPPED &&
        news.si_code != CLD_STOPPED) {
        struct traced_thread *first = tasks_find(&tracer->tasks, news.si_pid);
        if (first)
            tasks_remove(&tracer->tasks, first);
        tracer->ended = true;
        return false;
    }
    collect(tracer, news.si_pid);
    return true;
}

static void interrupt_running(struct tracer *tracer)
{
    for (size_t i = 0; i < tracer->tasks.threads.count; i++) {
        struct traced_thread *thread = tracer->tasks.threads.items[i];
        if (thread->interrupted || thread->repair.active)
            continue;
        if (++thread->idle_ticks > DORMANT_TICKS && thread->idle_ticks % DORMANT_STRIDE)
            continue;
        if (tasks_is_running(&tracer->tasks, thread)) {
            thread->idle_ticks = 0;
            thread->interrupted = request(PTRACE_INTERRUPT, thread->tid, 0) == 0;
        }
    }
}

static void wait_for_news(uint64_t nanoseconds)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    struct timespec timeout = {(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)};
    sigtimedwait(&child, NULL, &timeout);
}

/* Sees the interrupts and repairs that are under way to their end. False if there are none. */
static bool settle(struct tracer *tracer)
{
    bool busy = false;
    for (size_t i = 0; i < tracer->tasks.threads.count; i++) {
        struct traced_thread *thread = tracer->tasks.threads.items[i];
        if (!thread->interrupted && !thread->repair.active)
            continue;
        busy = true;
        if (tracer->leaving && thread->repair.active)
            request(PTRACE_INTERRUPT, thread->tid, 0);
        if (tracer->ended)
            collect(tracer, thread->tid);
    }
    while (!tracer->ended && busy && collect_any(tracer))
        continue;
    return busy;
}

static void free_tracer(struct tracer *tracer)
{
    tasks_free(&tracer->tasks);
    free(tracer->sample);
    free(tracer);
}

void tracer_run(struct tracer *tracer, const atomic_bool *stop)
{
    uint64_t tick = clock_now();
    while (!tracer->ended && !atomic_load(stop)) {
        bool any = collect_any(tracer);
        uint64_t now = clock_now();
        if (now >= tick) {
            if (tracer->sampling)
                interrupt_running(tracer);
            tick = now - tick < tracer->period ? tick + tracer->period : now + tracer->period;
        } else if (!any && !tracer->ended) {
            wait_for_news(tick - now < 20 * MILLISECOND ? tick - now : 20 * MILLISECOND);
        }
    }
    /* A transfer that stays blocked is in the end left short. */
    uint64_t start = clock_now();
    while (settle(tracer) && clock_now() - start < 2 * SECOND) {
        tracer->leaving = clock_now() - start > SECOND;
        wait_for_news(MILLISECOND);
    }
    free_tracer(tracer);
}

/* Gives the number of threads that were new, or -1 with errno. */
static int seize_threads(struct tracer *tracer)
{
    const int options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                        PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD;
    proc_ids threads = proc_threads(tracer->options.pid);
    int seized = 0, error = ESRCH;
    for (size_t i = 0; i < threads.count; i++) {
        pid_t tid = threads.items[i];
        if (tasks_find(&tracer->tasks, tid))
            continue;
        if (request(PTRACE_SEIZE, tid, options) < 0)
            error = errno; /* also for one that has exited, or that came to us with its creator */
        else if (tasks_add(&tracer->tasks, tid, 0))
            seized++;
    }
    free(threads.items);
    errno = error;
    return tracer->tasks.threads.count ? seized : -1;
}

struct tracer *tracer_attach(const struct sampler_options *options, struct record_sink sink)
{
    struct tracer *tracer = xcalloc(1, sizeof *tracer);
    tracer->options = *options;
    tracer->tasks.sink = sink;
    tracer->tasks.tables = options->stack_bytes != 0;
    tracer->period = SECOND / options->frequency;
    tracer->sampling = !options->from_exec;
    tracer->sample = xcalloc(1, SAMPLE_BUFFER_BYTES);
    int seized;
    while ((seized = seize_threads(tracer)) > 0)
        continue;
    if (seized < 0) {
        int error = errno;
        free_tracer(tracer);
        errno = error;
        return NULL;
    }
    if (tracer->sampling)
        tasks_scan_mappings(&tracer->tasks, tracer->tasks.threads.items[0]);
    return tracer;
}
