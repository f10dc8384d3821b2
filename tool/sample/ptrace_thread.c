#include "sample/ptrace_thread.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/reader.h"
#include "sample/ptrace_watchdog.h"

enum {
    MAX_QUEUED_WORDS = (32 << 20) / 8,
    SHORTEST_SLICE_NS = 100000
};

struct capture_request {
    pid_t pid;
    struct frame_capture *capture;
};

typedef VEC(struct capture_request) capture_requests;

struct tracer_thread {
    struct tracer *tracer;
    pthread_t id;
    pid_t tid;
    bool running;
    sem_t attached;
    struct refusal refusal;
    atomic_bool stop, has_requests;
    record_queue taken;
    const struct perf_event_header *capture; /* waits to be queued together with its sample */

    pthread_mutex_t lock; /* over the rest */
    capture_requests requests;
    record_queue filling;
    uint64_t lost;
    struct record_id last_lost;
};

static void append(void *context, const struct perf_event_header *record)
{
    record_queue *queue = context;
    size_t words = record->size / sizeof *queue->items;
    vec_reserve(queue, words);
    memcpy(queue->items + queue->count, record, record->size);
    queue->count += words;
}

static void enqueue(void *context, const struct perf_event_header *record)
{
    struct tracer_thread *thread = context;
    if (record->type == RECORD_CAPTURE) {
        thread->capture = record;
        return;
    }
    pthread_mutex_lock(&thread->lock);
    if (record->type == PERF_RECORD_SAMPLE && thread->filling.count > MAX_QUEUED_WORDS) {
        thread->lost++;
        thread->last_lost = record_id_of(record);
    } else {
        if (thread->capture)
            append(&thread->filling, thread->capture);
        append(&thread->filling, record);
    }
    pthread_mutex_unlock(&thread->lock);
    thread->capture = NULL;
}

const record_queue *tracer_thread_take(struct tracer_thread *thread)
{
    record_queue empty = thread->taken;
    empty.count = 0;
    pthread_mutex_lock(&thread->lock);
    if (thread->lost)
        emit_lost(&(struct record_sink){append, &thread->filling}, thread->last_lost, thread->lost);
    thread->lost = 0;
    thread->taken = thread->filling;
    thread->filling = empty;
    pthread_mutex_unlock(&thread->lock);
    return &thread->taken;
}

static capture_requests take_requests(struct tracer_thread *thread)
{
    pthread_mutex_lock(&thread->lock);
    capture_requests requests = thread->requests;
    thread->requests = (capture_requests){0};
    atomic_store(&thread->has_requests, false);
    pthread_mutex_unlock(&thread->lock);
    return requests;
}

void tracer_thread_capture(struct tracer_thread *thread, pid_t pid, struct frame_capture *capture)
{
    pthread_mutex_lock(&thread->lock);
    *vec_push(&thread->requests) = (struct capture_request){pid, capture};
    atomic_store(&thread->has_requests, true);
    pthread_mutex_unlock(&thread->lock);
    if (thread->running)
        pthread_kill(thread->id, SIGCHLD);
}

/* On a CPU that we share with the target, we must preempt it when we wake. Otherwise we would only
 * ever see it asleep. Since Linux 6.12, a short time slice asks for that. */
static void ask_to_wake_promptly(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice, deadline, period;
    } attr = {0};
    if (syscall(SYS_sched_getattr, 0, &attr, sizeof attr, 0) == 0 && attr.policy == SCHED_OTHER) {
        attr.slice = SHORTEST_SLICE_NS;
        syscall(SYS_sched_setattr, 0, &attr, 0);
    }
    prctl(PR_SET_TIMERSLACK, 1);
}

static void *trace(void *context)
{
    struct tracer_thread *thread = context;
    thread->tid = gettid();
    ask_to_wake_promptly();
    watchdog_start();
    thread->refusal = tracer_attach(thread->tracer);
    bool going = !thread->refusal.error;
    sem_post(&thread->attached);
    while (going && !atomic_load(&thread->stop)) {
        if (atomic_load(&thread->has_requests)) {
            capture_requests requests = take_requests(thread);
            for (size_t i = 0; i < requests.count; i++)
                tracer_capture(thread->tracer, requests.items[i].pid, requests.items[i].capture);
            free(requests.items);
        }
        watchdog_feed();
        going = tracer_step(thread->tracer);
    }
    tracer_leave(thread->tracer);
    watchdog_stop();
    return NULL;
}

struct tracer_thread *tracer_thread_new(const struct sampler_options *options,
                                        struct target *target, bool beside_perf)
{
    struct tracer_thread *thread = xcalloc(1, sizeof *thread);
    sem_init(&thread->attached, 0, 0);
    pthread_mutex_init(&thread->lock, NULL);
    thread->tracer =
        tracer_new(options, target, beside_perf, (struct record_sink){enqueue, thread});
    return thread;
}

/* SIGCHLD is the tracer's alone, and all other signals are the caller's. */
struct refusal tracer_thread_start(struct tracer_thread *thread)
{
    sigset_t all, callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    signal(SIGCHLD, SIG_DFL);
    atomic_store(&thread->stop, false);
    int error = pthread_create(&thread->id, NULL, trace, thread);
    sigaddset(&callers, SIGCHLD);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    if (error)
        return (struct refusal){getpid(), error};
    thread->running = true;
    while (sem_wait(&thread->attached) < 0)
        continue;
    return thread->refusal;
}

void tracer_thread_stop(struct tracer_thread *thread)
{
    if (!thread->running)
        return;
    atomic_store(&thread->stop, true);
    pthread_kill(thread->id, SIGCHLD);
    pthread_join(thread->id, NULL);
    /* The join returns a moment before the kernel has detached the thread's tracees. */
    for (int tries = 0; tries < 1000 && tgkill(getpid(), thread->tid, 0) == 0; tries++)
        usleep(100);
    thread->running = false;
}

void tracer_thread_free(struct tracer_thread *thread)
{
    tracer_thread_stop(thread);
    tracer_free(thread->tracer);
    for (size_t i = 0; i < thread->requests.count; i++)
        thread->requests.items[i].capture->free(thread->requests.items[i].capture);
    free(thread->requests.items);
    sem_destroy(&thread->attached);
    pthread_mutex_destroy(&thread->lock);
    free(thread->filling.items);
    free(thread->taken.items);
    free(thread);
}
