#include "sample/ptrace_tracer.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/number.h"
#include "runtime/reader.h"
#include "sample/ptrace_sample.h"
#include "sample/ptrace_ticker.h"
#include "sample/ptrace_wait.h"
#include "sample/ptrace_watchdog.h"

#define MILLISECOND UINT64_C(1000000)

enum {
    SYSCALL_STOP = SIGTRAP | 0x80,
    LONGEST_WAIT_MS = 20,
    DOUBT_MS = 500,
    ALARMS_A_CHECK = 16
};

/* A process that was seized a short while ago, and may have threads that we have missed. */
struct doubt {
    pid_t pid;
    uint64_t until;
};

struct tracer {
    struct sampler_options options;
    struct target *target;
    bool beside_perf;
    struct record_sink sink;
    struct traced_tasks tasks;
    struct ticker ticker;
    struct waiter waiter;
    uint64_t next_check; /* of alarms and doubts */
    VEC(struct doubt) doubts;
    bool attached_before;
    bool sampling; /* false until a command has been executed */
    bool ended, warned;
    struct record_sample *sample;
    struct record_capture *captured;
};

static long request(enum __ptrace_request what, pid_t tid, int data)
{
    return ptrace(what, tid, NULL, (void *)(intptr_t)data);
}

/* Following threads */

static void warn_once(struct tracer *tracer, pid_t pid, char *reason)
{
    if (!tracer->warned)
        message_warn("cannot stop process %d at its samples, so they lack the frames of its "
                     "interpreter: %s",
                     pid, reason);
    tracer->warned = true;
    free(reason);
}

static void hand_over(struct tracer *tracer, const struct traced_thread *thread)
{
    struct record_handover record = {
        {RECORD_HANDOVER, 0, sizeof record}, thread->alarm.set, tasks_id(thread, clock_now())};
    tracer->sink.take(tracer->sink.context, &record.header);
}

static void start_sampling(struct tracer *tracer, struct traced_thread *thread, bool newborn)
{
    thread->seized = true;
    if (!tracer->beside_perf)
        ticker_add(&tracer->ticker, thread, newborn);
    else if (alarm_set(&thread->alarm, thread->tid, &tracer->options))
        hand_over(tracer, thread);
    else if (errno != ESRCH)
        warn_once(tracer, thread->process->pid,
                  refusal_reason((struct refusal){thread->process->pid, errno}, SAMPLER_PERF));
}

static void clear_alarm(struct tracer *tracer, struct traced_thread *thread)
{
    if (thread->alarm.set) {
        alarm_clear(&thread->alarm);
        hand_over(tracer, thread);
    }
}

static void stop_sampling(struct tracer *tracer, struct traced_thread *thread)
{
    if (thread->seized && !tracer->beside_perf)
        ticker_remove(&tracer->ticker, thread);
    clear_alarm(tracer, thread);
    thread->seized = thread->interrupted = thread->calls.inside = false;
}

static void drop_thread(struct tracer *tracer, struct traced_thread *thread, bool exited)
{
    stop_sampling(tracer, thread);
    tasks_remove(&tracer->tasks, thread, exited);
}

/* For a thread that the kernel has attached to us at its birth. NULL if it is gone. */
static struct traced_thread *adopt(struct tracer *tracer, pid_t tid)
{
    struct traced_thread *thread = tasks_find(&tracer->tasks, tid);
    if (!thread)
        thread = tasks_add(&tracer->tasks, tid, clock_now());
    if (thread && !thread->seized)
        start_sampling(tracer, thread, true);
    return thread;
}

/* Taking samples */

static void read_sample(struct tracer *tracer, const struct traced_thread *thread,
                        const struct cpu_registers *registers, uint64_t period)
{
    struct record_id id = tasks_id(thread, clock_now());
    ptrace_take_sample(tracer->sample, thread->tid, registers, &tracer->options);
    tracer->sample->id = id;
    tracer->sample->period = period;
    struct frame_capture *capture = tasks_capture(thread->process);
    if (!capture)
        return;
    struct record_capture *record = tracer->captured;
    size_t count = capture->read(capture, thread->process->pid, thread->tid, record->words,
                                 RECORD_CAPTURE_MAX_WORDS);
    uint16_t size = (uint16_t)(sizeof *record + count * sizeof *record->words);
    *record = (struct record_capture){{RECORD_CAPTURE, 0, size}, id, count};
}

/* The thread must stay stopped until all is sent, or what it does next might be reported first. */
static void take_samples(struct tracer *tracer, const struct traced_thread *thread,
                         const struct cpu_registers *registers, uint64_t period, uint64_t count)
{
    read_sample(tracer, thread, registers, period);
    if (!tracer->beside_perf && mappings_are_stale(&thread->process->mappings, tracer->sample))
        tasks_scan_mappings(&tracer->tasks, thread);
    for (uint64_t i = 0; i < count; i++) {
        if (thread->process->capture)
            tracer->sink.take(tracer->sink.context, &tracer->captured->header);
        tracer->sink.take(tracer->sink.context, &tracer->sample->header);
    }
}

/* Handling stops */

static void resume(struct traced_thread *thread, int signal)
{
    bool watched = calls_are_watched(&thread->calls) || thread->calls.inside;
    request(watched ? PTRACE_SYSCALL : PTRACE_CONT, thread->tid, signal);
}

static void handle_interrupt(struct tracer *tracer, struct traced_thread *thread, bool ours)
{
    struct cpu_registers registers;
    if (cpu_read(thread->tid, &registers)) {
        if (ours)
            calls_after_interrupt(&thread->calls, thread->tid, &registers);
        else
            calls_after_ignored_signal(thread->tid, &registers);
        if (ours && ticker_wants_sample(&tracer->ticker, thread, &registers))
            take_samples(tracer, thread, &registers, tracer->ticker.period, 1);
    }
    resume(thread, 0);
}

static void handle_call_entry(struct tracer *tracer, struct traced_thread *thread, bool interrupted)
{
    if (interrupted) { /* the two have crossed: let the interrupt have a stop of its own */
        calls_postpone(thread->tid);
        thread->interrupted = request(PTRACE_INTERRUPT, thread->tid, 0) == 0;
        request(PTRACE_CONT, thread->tid, 0);
        return;
    }
    ticker_enter_call(&tracer->ticker, thread);
    thread->calls.inside = true;
    resume(thread, 0);
}

static void handle_call_exit(struct tracer *tracer, struct traced_thread *thread)
{
    struct cpu_registers registers;
    if (cpu_read(thread->tid, &registers)) {
        bool waited;
        uint64_t samples = ticker_leave_call(&tracer->ticker, thread, &waited);
        calls_leave(&thread->calls, &registers, waited);
        if (calls_has_mapped_code(&registers)) {
            /* A marker may be gone by the next sample, and more tend to follow. */
            tasks_scan_mappings(&tracer->tasks, thread);
            calls_watch_next(&thread->calls);
        }
        if (samples)
            take_samples(tracer, thread, &registers, tracer->ticker.period, samples);
    }
    thread->calls.inside = false;
    resume(thread, 0);
}

/* Whether the kernel would have dropped the signal, were the thread not traced. */
static bool is_ignored(pid_t tid, int signal)
{
    uint64_t bit = UINT64_C(1) << (signal - 1);
    if (signal == SIGCHLD || signal == SIGCONT || signal == SIGURG || signal == SIGWINCH)
        return !(proc_status(tid, "SigCgt", 16) & bit);
    return proc_status(tid, "SigIgn", 16) & bit;
}

static void handle_signal(struct tracer *tracer, struct traced_thread *thread, int signal)
{
    struct cpu_registers registers;
    bool ours = alarm_sent(&thread->alarm, thread->tid, signal);
    if (cpu_read(thread->tid, &registers)) {
        if (calls_was_blocked(&registers) && (ours || is_ignored(thread->tid, signal))) {
            calls_after_ignored_signal(thread->tid, &registers);
        } else if (ours && thread->alarm.set) {
            take_samples(tracer, thread, &registers, alarm_take_period(&thread->alarm), 1);
        }
    }
    resume(thread, ours ? 0 : signal);
}

static pid_t event_thread(pid_t tid)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);
    return (pid_t)message;
}

/* A child process is taken on while its parent's mappings are still those that it inherited. Its
 * own first stop may have come already, and even its end. */
static void handle_birth(struct tracer *tracer, struct traced_thread *thread, int event)
{
    pid_t child = event_thread(thread->tid);
    if (event != PTRACE_EVENT_CLONE && !tasks_find(&tracer->tasks, child) &&
        proc_status(child, "TracerPid", 10) == (uint64_t)gettid())
        adopt(tracer, child);
    waiter_expect(&tracer->waiter, child);
}

/* False if the thread is no longer ours. */
static bool handle_exec(struct tracer *tracer, struct traced_thread *thread)
{
    /* A thread that execs takes over the id of the process's first. */
    struct traced_thread *former = tasks_find(&tracer->tasks, event_thread(thread->tid));
    if (former && former != thread)
        drop_thread(tracer, former, true);
    if (tracer->beside_perf) {
        pid_t tid = thread->tid;
        drop_thread(tracer, thread, false);
        request(PTRACE_DETACH, tid, 0);
        return false;
    }
    if (former != thread || !tracer->sampling) { /* the CPU time so far is not this thread's */
        stop_sampling(tracer, thread);
        start_sampling(tracer, thread, false);
    }
    if (tracer->target->launched && thread->tid == tracer->target->processes.items[0].pid)
        calls_watch_next(&thread->calls);
    tasks_exec(&tracer->tasks, thread);
    tracer->sampling = true;
    return true;
}

/* These come in the middle of a call. */
static void handle_event(struct tracer *tracer, struct traced_thread *thread, int event)
{
    if (event == PTRACE_EVENT_EXEC) {
        if (!handle_exec(tracer, thread))
            return;
    } else if (event != PTRACE_EVENT_EXIT) {
        handle_birth(tracer, thread, event);
    } else if (tracer->sampling && thread->tid == thread->process->pid) {
        tasks_scan_mappings(&tracer->tasks, thread);
    }
    if (calls_are_watched(&thread->calls) && !thread->calls.inside) {
        ticker_enter_call(&tracer->ticker, thread);
        thread->calls.inside = true;
    }
    resume(thread, 0);
}

static void handle_stop(struct tracer *tracer, struct traced_thread *thread, int signal, int event)
{
    bool interrupted = thread->interrupted;
    thread->interrupted = false; /* any stop uses the interrupt up */
    thread->stops++;
    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP)
        request(PTRACE_LISTEN, thread->tid, 0); /* job control: it stays stopped until SIGCONT */
    else if (event == PTRACE_EVENT_STOP)
        handle_interrupt(tracer, thread, interrupted);
    else if (event)
        handle_event(tracer, thread, event);
    else if (signal != SYSCALL_STOP)
        handle_signal(tracer, thread, signal);
    else if (thread->calls.inside)
        handle_call_exit(tracer, thread);
    else
        handle_call_entry(tracer, thread, interrupted);
}

static void handle_news(struct tracer *tracer, const struct thread_news *news)
{
    if (!news->ended) {
        struct traced_thread *thread = adopt(tracer, news->tid);
        waiter_expect(&tracer->waiter, news->tid);
        if (thread)
            handle_stop(tracer, thread, news->signal, news->event);
        else
            request(PTRACE_DETACH, news->tid, news->event ? 0 : news->signal);
        return;
    }
    struct traced_thread *thread = tasks_find(&tracer->tasks, news->tid);
    if (thread)
        drop_thread(tracer, thread, true);
    if (tracer->target->launched && news->tid == tracer->target->processes.items[0].pid)
        tracer->ended = true; /* its exit status is left for the thread that launched it */
    else
        waiter_reap(news->tid);
}

/* Attaching */

/* Gives 0 or an errno. */
static int seize_thread(struct tracer *tracer, pid_t tid)
{
    int options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEEXEC;
    if (!tracer->beside_perf)
        options |= PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD;
    int error = watchdog_seize(tid, options);
    if (error)
        return error;
    struct traced_thread *thread = tasks_find(&tracer->tasks, tid);
    if (!thread)
        thread = tasks_add(&tracer->tasks, tid, tracer->attached_before ? clock_now() : 0);
    if (thread)
        start_sampling(tracer, thread, false);
    return 0;
}

static void handle_waiting_news(struct tracer *tracer)
{
    struct thread_news news;
    for (int i = 0; i < 64 && !tracer->ended && waiter_next(&tracer->waiter, 0, &news); i++)
        handle_news(tracer, &news);
}

/* Lists the threads until none is new: those of a thread that we have seized come by themselves.
 * Gives 0 or an errno. */
static int seize_threads(struct tracer *tracer, pid_t pid)
{
    int error = ESRCH;
    bool any = false;
    for (bool progress = true; progress;) {
        progress = false;
        errno = 0;
        proc_ids threads = proc_threads(pid);
        if (errno == EMFILE)
            error = EMFILE;
        for (size_t i = 0; i < threads.count; i++) {
            const struct traced_thread *known = tasks_find(&tracer->tasks, threads.items[i]);
            int refused =
                known && known->seized ? EALREADY : seize_thread(tracer, threads.items[i]);
            any |= !refused || refused == EALREADY;
            progress |= !refused || refused == EINTR;
            if (refused && refused != ESRCH)
                error = refused;
            if (refused != EALREADY)
                handle_waiting_news(tracer);
        }
        free(threads.items);
    }
    return any ? 0 : proc_has_ended(pid) ? ESRCH : error;
}

static int seize_process(struct tracer *tracer, pid_t pid)
{
    if (tracer->sampling) /* or else it is our own child, and has one thread */
        *vec_push(&tracer->doubts) = (struct doubt){pid, clock_now() + DOUBT_MS * MILLISECOND};
    return seize_threads(tracer, pid);
}

/* Reports what a process has come to hold while we did not trace it. */
static void catch_up(struct tracer *tracer, pid_t pid)
{
    const struct traced_process *process = tasks_find_process(&tracer->tasks, pid);
    struct traced_thread *thread = process ? TAILQ_FIRST(&process->threads) : NULL;
    while (thread && !thread->seized)
        thread = TAILQ_NEXT(thread, link);
    struct proc_stat stat;
    if (!thread || !tracer->sampling || !proc_stat(thread->tid, &stat))
        return;
    if (stat.stack_start != process->stack_start)
        tasks_exec(&tracer->tasks, thread);
    else
        tasks_scan_mappings(&tracer->tasks, thread);
}

static struct refusal seize_target(struct tracer *tracer)
{
    struct target *target = tracer->target;
    /* A process may fork until it is seized, so its children are listed after that. */
    for (size_t i = 0; i < target->processes.count; i++) {
        struct target_process process = target->processes.items[i];
        struct refusal refusal = {process.pid, seize_process(tracer, process.pid)};
        if (refusal.error && !process.parent && !tracer->attached_before)
            return refusal;
        if (refusal.error && refusal.error != ESRCH)
            refusal_warn_of_child(refusal, SAMPLER_PTRACE);
        catch_up(tracer, process.pid);
        target_add_children(target, process.pid);
    }
    return (struct refusal){0};
}

static void seize_again(struct tracer *tracer)
{
    proc_ids known = tasks_list(&tracer->tasks);
    for (size_t i = 0; i < known.count; i++) {
        const struct traced_thread *thread = tasks_find(&tracer->tasks, known.items[i]);
        if (!thread || thread->tid != thread->process->pid)
            continue;
        struct proc_stat stat;
        if (!proc_stat(thread->tid, &stat))
            continue;
        if (!tracer->beside_perf)
            target_add(tracer->target, thread->tid, stat.parent);
        else if (stat.stack_start == thread->process->stack_start)
            seize_process(tracer, thread->tid);
    }
    if (!tracer->beside_perf)
        seize_target(tracer);
    for (size_t i = 0; i < known.count; i++) {
        struct traced_thread *thread = tasks_find(&tracer->tasks, known.items[i]);
        if (thread && !thread->seized)
            drop_thread(tracer, thread, true);
    }
    free(known.items);
}

static bool has_schedule(void)
{
    int fd = proc_open_thread(gettid(), "schedstat");
    if (fd >= 0)
        close(fd);
    return fd >= 0 || errno != ENOENT;
}

struct refusal tracer_attach(struct tracer *tracer)
{
    struct refusal refusal = {0};
    if (tracer->attached_before)
        seize_again(tracer);
    else if (!tracer->beside_perf && !has_schedule())
        refusal = (struct refusal){tracer->target->processes.items[0].pid, ENOTSUP};
    else if (!tracer->beside_perf)
        refusal = seize_target(tracer);
    tracer->attached_before = true;
    return refusal;
}

void tracer_capture(struct tracer *tracer, pid_t pid, struct frame_capture *capture)
{
    struct refusal refusal = {pid, 0};
    if (tracer->beside_perf && !tasks_find_process(&tracer->tasks, pid))
        refusal.error = seize_process(tracer, pid);
    struct traced_process *process = tasks_find_process(&tracer->tasks, pid);
    if (process) {
        tasks_set_capture(process, capture);
        return;
    }
    capture->free(capture);
    if (refusal.error && refusal.error != ESRCH)
        warn_once(tracer, pid, refusal_reason(refusal, SAMPLER_PTRACE));
}

/* Running and leaving */

/* A thread that blocks the alarm's signal goes back to the perf sampler. */
static void check_alarms(struct tracer *tracer)
{
    for (size_t i = 0; i < number_min(ALARMS_A_CHECK, tracer->tasks.process_count); i++) {
        struct traced_process *process = tasks_next_process(&tracer->tasks);
        for (size_t j = 0; j < number_min(ALARMS_A_CHECK, process->thread_count); j++) {
            struct traced_thread *thread = tasks_next_thread(process);
            if (alarm_is_blocked(&thread->alarm, thread->tid))
                clear_alarm(tracer, thread);
        }
    }
}

/* A thread that was being born while we seized its creator comes by no other way. */
static void look_for_missed_threads(struct tracer *tracer, uint64_t now)
{
    for (size_t i = 0; i < tracer->doubts.count;) {
        struct doubt doubt = tracer->doubts.items[i];
        const struct traced_process *process = tasks_find_process(&tracer->tasks, doubt.pid);
        struct proc_stat stat;
        if (process && proc_stat(doubt.pid, &stat) && stat.threads > process->thread_count)
            seize_threads(tracer, doubt.pid);
        if (process && now < doubt.until)
            i++;
        else
            tracer->doubts.items[i] = tracer->doubts.items[--tracer->doubts.count];
    }
}

bool tracer_step(struct tracer *tracer)
{
    uint64_t now = clock_now(), deadline = now + LONGEST_WAIT_MS * MILLISECOND;
    if (now >= tracer->next_check) {
        if (tracer->beside_perf)
            check_alarms(tracer);
        look_for_missed_threads(tracer, now);
        tracer->next_check = deadline;
    }
    if (!tracer->beside_perf && tracer->sampling) {
        if (now >= tracer->ticker.next)
            ticker_tick(&tracer->ticker, &tracer->tasks, &tracer->waiter);
        deadline = number_min(deadline, tracer->ticker.next);
    }
    struct thread_news news;
    if (waiter_next(&tracer->waiter, deadline, &news))
        handle_news(tracer, &news);
    return !tracer->ended;
}

/* Handles the stops that we have caused and not seen yet. False if there are none. */
static bool settle(struct tracer *tracer, const proc_ids *threads)
{
    bool busy = false;
    for (size_t i = 0; i < threads->count; i++) {
        struct thread_news news;
        if (waiter_ask(threads->items[i], &news))
            handle_news(tracer, &news);
        const struct traced_thread *thread = tasks_find(&tracer->tasks, threads->items[i]);
        busy |= thread && (thread->interrupted || alarm_is_on_its_way(&thread->alarm, thread->tid));
    }
    return busy;
}

void tracer_leave(struct tracer *tracer)
{
    proc_ids threads = tasks_list(&tracer->tasks);
    for (size_t i = 0; i < threads.count; i++)
        clear_alarm(tracer, tasks_find(&tracer->tasks, threads.items[i]));
    for (int tries = 0; tries < 1000 && settle(tracer, &threads); tries++)
        usleep(200);
    free(threads.items);
    threads = tasks_list(&tracer->tasks);
    for (size_t i = 0; i < threads.count; i++)
        stop_sampling(tracer, tasks_find(&tracer->tasks, threads.items[i]));
    waiter_free(&tracer->waiter);
    free(threads.items);
}

struct tracer *tracer_new(const struct sampler_options *options, struct target *target,
                          bool beside_perf, struct record_sink sink)
{
    struct tracer *tracer = xcalloc(1, sizeof *tracer);
    tracer->options = *options;
    tracer->target = target;
    tracer->beside_perf = beside_perf;
    tracer->sink = sink;
    tracer->sampling = beside_perf || !target->launched;
    tasks_start(&tracer->tasks, beside_perf ? NULL : &tracer->sink,
                options->stack_bytes && !options->walked);
    ticker_start(&tracer->ticker, 1000 * MILLISECOND / options->frequency);
    tracer->sample = xcalloc(1, SAMPLE_BUFFER_BYTES);
    tracer->captured = xcalloc(1, SAMPLE_BUFFER_BYTES);
    return tracer;
}

void tracer_free(struct tracer *tracer)
{
    ticker_warn_of_gaps(&tracer->ticker);
    proc_ids threads = tasks_list(&tracer->tasks);
    for (size_t i = 0; i < threads.count; i++)
        tasks_remove(&tracer->tasks, tasks_find(&tracer->tasks, threads.items[i]), false);
    free(threads.items);
    free(tracer->doubts.items);
    free(tracer->sample);
    free(tracer->captured);
    free(tracer);
}
