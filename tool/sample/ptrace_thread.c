/* Sampling through ptrace. The tracer has a thread of its own, so that the traced process never
 * waits for whatever is done with the records, and hands them over through a queue. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "sample/backend.h"
#include "sample/ptrace_tracer.h"

enum {
    MAX_QUEUED_WORDS = (128 << 20) / 8
};

typedef VEC(uint64_t) record_queue;

struct ptrace_sampler {
    struct sampler_options options;
    pthread_t thread;
    sem_t attached;
    int error;
    atomic_bool stop;
    pthread_mutex_t lock; /* over the next two */
    record_queue filling;
    uint64_t lost;
    record_queue draining;
};

static void enqueue(void *context, const struct perf_event_header *record)
{
    struct ptrace_sampler *sampler = context;
    record_queue *queue = &sampler->filling;
    size_t words = record->size / sizeof(uint64_t);
    pthread_mutex_lock(&sampler->lock);
    if (record->type == PERF_RECORD_SAMPLE && queue->count > MAX_QUEUED_WORDS) {
        sampler->lost++;
    } else {
        vec_reserve(queue, words);
        memcpy(queue->items + queue->count, record, record->size);
        queue->count += words;
    }
    pthread_mutex_unlock(&sampler->lock);
}

static void *trace(void *context)
{
    struct ptrace_sampler *sampler = context;
    struct tracer *tracer =
        tracer_attach(&sampler->options, (struct record_sink){enqueue, sampler});
    sampler->error = tracer ? 0 : errno;
    sem_post(&sampler->attached);
    if (tracer)
        tracer_run(tracer, &sampler->stop);
    return NULL;
}

/* SIGCHLD is the tracer's alone, and all other signals are the caller's. */
static int start_thread(struct ptrace_sampler *sampler)
{
    sigset_t all, callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    signal(SIGCHLD, SIG_DFL);
    int error = pthread_create(&sampler->thread, NULL, trace, sampler);
    sigaddset(&callers, SIGCHLD);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    if (error)
        return error;
    while (sem_wait(&sampler->attached) < 0)
        continue;
    if (sampler->error)
        pthread_join(sampler->thread, NULL);
    return sampler->error;
}

static void free_sampler(struct ptrace_sampler *sampler)
{
    sem_destroy(&sampler->attached);
    pthread_mutex_destroy(&sampler->lock);
    free(sampler->filling.items);
    free(sampler->draining.items);
    free(sampler);
}

static void *ptrace_open(const struct sampler_options *options, struct perf_event_attr *attr)
{
    struct ptrace_sampler *sampler = xcalloc(1, sizeof *sampler);
    sampler->options = *options;
    sem_init(&sampler->attached, 0, 0);
    pthread_mutex_init(&sampler->lock, NULL);
    int error = start_thread(sampler);
    if (error) {
        free_sampler(sampler);
        errno = error;
        return NULL;
    }
    attr->exclude_kernel = 1;
    return sampler;
}

static void ptrace_wait(void *state, int end_fd, int timeout_ms)
{
    (void)state;
    poll(&(struct pollfd){end_fd, POLLIN, 0}, 1, timeout_ms);
}

/* Mappings are dated back, by any amount, so there are no rounds to mark. */
static void ptrace_drain(void *state, const struct record_sink *sink)
{
    struct ptrace_sampler *sampler = state;
    pthread_mutex_lock(&sampler->lock);
    record_queue full = sampler->filling;
    uint64_t lost = sampler->lost;
    sampler->filling = sampler->draining;
    sampler->lost = 0;
    pthread_mutex_unlock(&sampler->lock);

    for (size_t at = 0; at < full.count;) {
        const struct perf_event_header *record = (const void *)(full.items + at);
        sink->take(sink->context, record);
        at += record->size / sizeof(uint64_t);
    }
    uint32_t pid = (uint32_t)sampler->options.pid;
    if (lost)
        emit_lost(sink, (struct record_id){pid, pid, clock_now()}, lost);
    full.count = 0;
    sampler->draining = full;
}

static void ptrace_close(void *state, const struct record_sink *sink)
{
    struct ptrace_sampler *sampler = state;
    atomic_store(&sampler->stop, true);
    pthread_join(sampler->thread, NULL);
    ptrace_drain(sampler, sink);
    free_sampler(sampler);
}

const struct backend ptrace_backend = {ptrace_open, ptrace_wait, ptrace_drain, ptrace_close};
