#include "sample/ptrace_ticker.h"

#include <inttypes.h>
#include <sys/ptrace.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/number.h"
#include "linux/descriptors.h"

enum {
    /* A thread stays active while it uses half a period in so many ticks. */
    IDLE_TICKS = 64,
    NEWBORN_TICKS = 4,

    MOST_OWED = 16, /* periods; older time is not given to later samples */
    MOST_AHEAD = 4,
    MOST_SAMPLES_A_CALL = 256,

    NOTABLE_SAMPLES = 50,
    NOTABLE_PERCENT = 10,

    CLOCK_CHECK_NS = 4000000,
    CLOCK_REST_NS_A_THREAD = 10000, /* the kernel adds up all threads for each reading */
    PROCESSES_A_TICK = 4,
    MISSING_NS_A_VISIT = 50000, /* a visit to an idle thread takes a tenth of this */
    VISITS_A_TICK = 32,

    REST_FACTOR = 2 /* ticks are left out rather than take more than a third of our time */
};

void ticker_start(struct ticker *ticker, uint64_t period)
{
    *ticker = (struct ticker){.period = period};
    TAILQ_INIT(&ticker->active);
}

/* An active thread's files stay open, if descriptors can be spared. */
static int open_file(const struct traced_thread *thread, int *kept, const char *name)
{
    int fd = *kept >= 0 ? *kept : proc_open_thread(thread->tid, name);
    if (*kept < 0 && thread->activity.active && descriptors_can_spare(fd))
        *kept = fd;
    return fd;
}

static void close_file(int fd, int kept)
{
    if (fd >= 0 && fd != kept)
        close(fd);
}

static void activate(struct ticker *ticker, struct traced_thread *thread, uint32_t ticks)
{
    if (!thread->activity.active)
        TAILQ_INSERT_HEAD(&ticker->active, thread, activity.link);
    thread->activity.active = true;
    thread->activity.ticks_left = ticks;
}

static void deactivate(struct ticker *ticker, struct traced_thread *thread)
{
    struct thread_activity *activity = &thread->activity;
    if (!activity->active)
        return;
    TAILQ_REMOVE(&ticker->active, thread, activity.link);
    close_file(activity->stat_fd, -1);
    close_file(activity->schedule_fd, -1);
    activity->stat_fd = activity->schedule_fd = -1;
    activity->active = false;
}

/* Gives the CPU time that the thread has used since the last reading. */
static uint64_t read_schedule(struct traced_thread *thread)
{
    struct thread_activity *activity = &thread->activity;
    uint64_t before = activity->schedule.cpu_time;
    int fd = open_file(thread, &activity->schedule_fd, "schedstat");
    proc_read_schedule(fd, &activity->schedule);
    close_file(fd, activity->schedule_fd);
    return activity->schedule.cpu_time > before ? activity->schedule.cpu_time - before : 0;
}

static void account(struct ticker *ticker, struct traced_thread *thread)
{
    struct thread_activity *activity = &thread->activity;
    uint64_t used = read_schedule(thread);
    ticker->cpu_time += used;
    thread->process->activity.accounted += used;
    if (thread->calls.inside) {
        activity->call_time += used;
        return;
    }
    int64_t most = MOST_OWED * (int64_t)ticker->period, owed = activity->owed + (int64_t)used;
    activity->owed = owed < most ? owed : most;
    activity->recent += used;
    if (activity->recent >= ticker->period / 2) {
        activity->recent = 0;
        activate(ticker, thread, IDLE_TICKS);
    }
}

void ticker_add(struct ticker *ticker, struct traced_thread *thread, bool newborn)
{
    thread->activity = (struct thread_activity){.stat_fd = -1, .schedule_fd = -1};
    if (newborn)
        activate(ticker, thread, NEWBORN_TICKS);
    else
        thread->process->activity.accounted += read_schedule(thread);
}

void ticker_remove(struct ticker *ticker, struct traced_thread *thread)
{
    account(ticker, thread);
    deactivate(ticker, thread);
}

/* Time that no reading of a thread has shown was used by one that we take for idle. */
static void check_clock(struct traced_process *process, uint64_t now)
{
    struct process_activity *activity = &process->activity;
    struct timespec used;
    uint64_t rest = number_max(CLOCK_CHECK_NS, process->thread_count * CLOCK_REST_NS_A_THREAD);
    if (now - activity->checked < rest ||
        (!activity->checked && clock_getcpuclockid(process->pid, &activity->clock) != 0) ||
        clock_gettime(activity->clock, &used) < 0)
        return;
    int64_t missing = used.tv_sec * 1000000000 + used.tv_nsec - (int64_t)activity->accounted;
    if (activity->checked && missing > activity->missing)
        activity->search_ns =
            number_min(activity->search_ns + (uint64_t)(missing - activity->missing),
                       process->thread_count * MISSING_NS_A_VISIT);
    activity->missing = missing;
    activity->checked = now;
}

/* Processes take turns, and so do each one's threads. */
static void search_idle_threads(struct ticker *ticker, struct traced_tasks *tasks, uint64_t now)
{
    int visits = 0;
    for (size_t i = 0; i < number_min(PROCESSES_A_TICK, tasks->process_count); i++) {
        struct traced_process *process = tasks_next_process(tasks);
        check_clock(process, now);
        while (process->activity.search_ns >= MISSING_NS_A_VISIT && visits++ < VISITS_A_TICK) {
            process->activity.search_ns -= MISSING_NS_A_VISIT;
            struct traced_thread *thread = tasks_next_thread(process);
            if (!thread->activity.active)
                account(ticker, thread);
        }
    }
}

/* Also notices a new name. */
static bool is_running(struct traced_tasks *tasks, struct traced_thread *thread)
{
    struct proc_stat stat;
    int fd = open_file(thread, &thread->activity.stat_fd, "stat");
    bool found = proc_read_stat(fd, &stat);
    close_file(fd, thread->activity.stat_fd);
    if (found)
        tasks_name(tasks, thread, stat.name);
    return found && stat.state == 'R';
}

static void interrupt_if_running(struct traced_tasks *tasks, struct traced_thread *thread,
                                 struct waiter *waiter)
{
    struct thread_activity *activity = &thread->activity;
    /* One that has had no CPU since its last sample would only be held up again. */
    if (thread->interrupted || thread->calls.inside ||
        activity->schedule.runs == activity->runs_at_stop || !is_running(tasks, thread))
        return;
    activity->runs_at_interrupt = activity->schedule.runs;
    thread->interrupted = ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL) == 0;
    if (thread->interrupted)
        waiter_await(waiter, thread->tid);
}

void ticker_tick(struct ticker *ticker, struct traced_tasks *tasks, struct waiter *waiter)
{
    uint64_t start = clock_now(), used = clock_thread_time();
    for (struct traced_thread *thread = TAILQ_FIRST(&ticker->active), *next; thread;
         thread = next) {
        next = TAILQ_NEXT(thread, activity.link);
        account(ticker, thread);
        if (!thread->activity.ticks_left--)
            deactivate(ticker, thread);
    }
    search_idle_threads(ticker, tasks, start);
    /* Last, so that a thread that stops does not wait for the rest of the tick. */
    struct traced_thread *thread;
    TAILQ_FOREACH(thread, &ticker->active, activity.link)
    interrupt_if_running(tasks, thread, waiter);

    uint64_t step = ticker->period;
    if (TAILQ_EMPTY(&ticker->active) && tasks->process_count <= PROCESSES_A_TICK)
        step = number_max(step, CLOCK_CHECK_NS);
    uint64_t base = start - ticker->next < step ? ticker->next : start;
    ticker->next =
        number_max(base + step, start + (1 + REST_FACTOR) * (clock_thread_time() - used));
}

/* Whether the thread has slept since we last asked. Each of our stops counts as a sleep too. */
static bool has_slept(struct traced_thread *thread)
{
    uint64_t before = thread->activity.sleeps;
    thread->activity.sleeps =
        proc_status(thread->tid, "voluntary_ctxt_switches", 10) - thread->stops;
    return thread->activity.sleeps != before;
}

bool ticker_wants_sample(struct ticker *ticker, struct traced_thread *thread,
                         const struct cpu_registers *registers)
{
    struct thread_activity *activity = &thread->activity;
    account(ticker, thread);
    activity->runs_at_stop = activity->schedule.runs;
    int64_t period = (int64_t)ticker->period;
    if (calls_was_blocked(registers))
        return false;
    if (activity->schedule.runs != activity->runs_at_interrupt) {
        /* It was not on a CPU: it had been preempted, or had just been woken. */
        struct cpu_call call;
        bool maybe_in_call = !cpu_tells_calls || cpu_get_call(registers, &call);
        if (activity->owed < period / 2 || (maybe_in_call && has_slept(thread)))
            return false;
    } else if (activity->owed < -MOST_AHEAD * period) {
        return false;
    }
    activity->owed -= period;
    ticker->samples++;
    return true;
}

void ticker_enter_call(struct ticker *ticker, struct traced_thread *thread)
{
    account(ticker, thread);
    thread->activity.runs_at_stop = thread->activity.schedule.runs;
}

uint64_t ticker_leave_call(struct ticker *ticker, struct traced_thread *thread, bool *waited)
{
    struct thread_activity *activity = &thread->activity;
    account(ticker, thread);
    *waited = activity->schedule.runs > activity->runs_at_stop + 1;
    activity->runs_at_stop = activity->schedule.runs;
    if (!activity->active)
        activate(ticker, thread, NEWBORN_TICKS);
    uint64_t samples = number_min(activity->call_time / ticker->period, MOST_SAMPLES_A_CALL);
    activity->call_time %= ticker->period;
    ticker->samples += samples;
    return samples;
}

void ticker_warn_of_gaps(const struct ticker *ticker)
{
    uint64_t due = ticker->cpu_time / ticker->period;
    uint64_t missed = due > ticker->samples ? due - ticker->samples : 0;
    if (missed >= NOTABLE_SAMPLES && missed * 100 >= due * NOTABLE_PERCENT)
        message_warn("%" PRIu64 "%% of the CPU time (%.2f s) has no sample, because threads ran in "
                     "short bursts or the sampler waited for a CPU; --sampler perf misses none",
                     missed * 100 / due, (double)(missed * ticker->period) / 1e9);
}
