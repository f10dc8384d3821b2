#include "sample/handover.h"

#include <search.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/number.h"
#include "linux/cpu.h"
#include "sample/ptrace_tracer.h"

enum {
    STOP_NS = 500000, /* for how long around a stop the thread may be in the kernel for its sake */
    BIRTH_NS = 10000000, /* the longest from inheriting events to the record of the birth */
    FIRST_PAUSE_NS = 25000000,
    MOST_THREADS = 256 /* for a second set of events */
};

struct thread {
    pid_t tid; /* first, as the key of the tree */
    bool traced, light;
    uint64_t stop_ip, stop_time; /* of the latest */
};

struct handover {
    struct perf_events *events;
    struct perf_event_attr attr;
    void *threads; /* a tree for tsearch */
    size_t count;
    size_t doubled, unsampled; /* threads that are traced but not light, and the reverse */
    bool must_return;          /* to the first set */
    bool incomplete;           /* records were lost, so we may not know every thread */
    uint64_t switched;         /* when the second set was switched on, or 0 */
    uint64_t next_switch, pause;
};

struct handover *handover_new(struct perf_events *events, const struct perf_event_attr *attr)
{
    struct handover *handover = xcalloc(1, sizeof *handover);
    *handover = (struct handover){.events = events, .attr = *attr, .pause = FIRST_PAUSE_NS};
    return handover;
}

void handover_free(struct handover *handover)
{
    tdestroy(handover->threads, free);
    free(handover);
}

static int compare_ids(const void *left, const void *right)
{
    return *(const pid_t *)left - *(const pid_t *)right;
}

static struct thread *find(const struct handover *handover, uint32_t tid)
{
    struct thread **found = tfind(&(pid_t){(pid_t)tid}, &handover->threads, compare_ids);
    return found ? *found : NULL;
}

static struct thread *find_or_add(struct handover *handover, uint32_t tid)
{
    struct thread *thread = find(handover, tid);
    if (thread)
        return thread;
    thread = xcalloc(1, sizeof *thread);
    thread->tid = (pid_t)tid;
    if (!tsearch(thread, &handover->threads, compare_ids))
        abort(); /* out of memory */
    handover->count++;
    return thread;
}

static void set_state(struct handover *handover, struct thread *thread, bool traced, bool light)
{
    handover->doubled -= thread->traced && !thread->light;
    handover->unsampled -= thread->light && !thread->traced;
    thread->traced = traced;
    thread->light = light;
    handover->doubled += traced && !light;
    handover->unsampled += light && !traced;
}

static void note_birth(struct handover *handover, const struct record_task *birth)
{
    const struct thread *parent = find(handover, birth->parent_tid);
    struct thread *thread = find_or_add(handover, birth->tid);
    set_state(handover, thread, thread->traced, parent && parent->light);
    /* It may have been too early to inherit the second set, and too late to get its own. */
    handover->must_return |= handover->switched && birth->time < handover->switched + BIRTH_NS;
}

static void note_exit(struct handover *handover, struct thread *thread)
{
    handover->must_return |= thread->light && !thread->traced;
    set_state(handover, thread, false, false);
    tdelete(thread, &handover->threads, compare_ids);
    free(thread);
    handover->count--;
}

void handover_note(struct handover *handover, const struct perf_event_header *record)
{
    const struct record_task *task = (const void *)record;
    struct thread *thread = NULL;
    switch (record->type) {
    case PERF_RECORD_COMM:
        find_or_add(handover, ((const struct record_comm *)record)->tid);
        break;
    case PERF_RECORD_FORK:
        note_birth(handover, task);
        break;
    case PERF_RECORD_EXIT:
        if ((thread = find(handover, task->tid)))
            note_exit(handover, thread);
        break;
    case PERF_RECORD_LOST:
        handover->incomplete = true;
        break;
    case RECORD_HANDOVER: {
        const struct record_handover *change = (const void *)record;
        thread = change->to_tracer ? find_or_add(handover, change->id.tid)
                                   : find(handover, change->id.tid);
        if (thread)
            set_state(handover, thread, change->to_tracer, thread->light);
        break;
    }
    case PERF_RECORD_SAMPLE: {
        const struct record_sample *stop = (const void *)record;
        if ((thread = find(handover, stop->id.tid))) {
            thread->stop_ip = stop->ip;
            thread->stop_time = stop->id.time;
        }
        break;
    }
    default:
        break;
    }
}

/* Where the thread entered the kernel, or 0. */
static uint64_t user_ip(const struct handover *handover, const struct record_sample *sample)
{
    const uint64_t *after = sample->chain + sample->depth;
    if (handover->attr.sample_regs_user)
        return after[0] == PERF_SAMPLE_REGS_ABI_NONE ? 0 : after[1 + cpu_sample_pc];
    for (uint64_t i = 0; i + 1 < sample->depth; i++)
        if (sample->chain[i] == (uint64_t)PERF_CONTEXT_USER)
            return sample->chain[i + 1];
    return 0;
}

/* The tracer's period includes the time of its stops, so that time has its sample already. */
static bool is_in_stop(uint64_t ip, const struct thread *thread, struct record_id id,
                       const struct record_sample *next)
{
    if (next && next->id.tid == id.tid && next->ip == ip &&
        number_distance(next->id.time, id.time) < STOP_NS)
        return true;
    return thread->stop_ip == ip && id.time - thread->stop_time < STOP_NS;
}

unsigned handover_count(const struct handover *handover, const struct record_sample *sample,
                        const struct record_sample *next_stop)
{
    const struct thread *thread = find(handover, sample->id.tid);
    bool kernel = (sample->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    if (thread && thread->traced &&
        (!kernel || is_in_stop(user_ip(handover, sample), thread, sample->id, next_stop)))
        return 0;
    return perf_events_is_light(handover->events, sample) ? PERF_LIGHT_PERIODS : 1;
}

static void collect(const void *node, VISIT visit, void *context)
{
    if (visit == postorder || visit == leaf)
        *(*(struct thread ***)context)++ = *(struct thread *const *)node;
}

static void switch_events(struct handover *handover, bool to_second)
{
    struct thread **threads = xcalloc(handover->count + 1, sizeof(struct thread *)),
                  **end = threads;
    twalk_r(handover->threads, collect, &end);
    perf_events_close_second(handover->events);
    for (size_t i = 0; i < handover->count && to_second; i++)
        to_second = perf_events_add_second(handover->events, threads[i]->tid, threads[i]->traced);
    if (to_second)
        perf_events_use_second(handover->events);
    else
        perf_events_close_second(handover->events);
    for (size_t i = 0; i < handover->count; i++)
        set_state(handover, threads[i], threads[i]->traced, to_second && threads[i]->traced);
    free(threads);
    handover->switched = to_second ? clock_now() : 0;
    handover->must_return = false;
}

void handover_tick(struct handover *handover)
{
    if (handover->switched &&
        (handover->must_return || handover->unsampled || handover->incomplete))
        switch_events(handover, false);
    if (!handover->doubled || handover->incomplete || handover->count > MOST_THREADS ||
        clock_now() < handover->next_switch)
        return;
    switch_events(handover, true);
    /* Each return costs a child the samples of one poll, so we try ever more rarely. */
    handover->pause *= 2;
    handover->next_switch = clock_now() + handover->pause;
}
