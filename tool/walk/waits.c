#include "walk/waits.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/number.h"
#include "sample/ptrace_mappings.h"
#include "sample/ptrace_sample.h"

enum {
    LOOK_NS = (WAITS_POLL_MS - 1) * 1000000,
    LONGEST_GAP_NS = 1000000000,
    GAP_PART = 12, /* of the wait so far; half of a gap is the usual error at the wait's end */
    OUTLIVED_NS = 50000000, /* a process that lives so long after a thread did not end it */
    LOOKS_A_TICK = 128,
    MINOR_PART = 10 /* a thread is minor below this part of the busiest one's CPU time */
};

struct process {
    size_t threads;
    uint64_t most_cpu_time; /* of any one thread */
    struct known_mappings mappings;
};

struct thread {
    pid_t tid; /* first, as the key of the tree */
    pid_t pid;
    struct process *process;
    TAILQ_ENTRY(thread) link;
    struct proc_schedule schedule;
    bool has_run; /* during the recording */
    uint64_t looked, next_look;

    uint64_t blocked_since;       /* 0 unless it was blocked at the last look */
    struct record_sample *sample; /* of that wait; NULL if the wait does not count */
    bool is_outside_program;
    uint64_t unsent; /* nanoseconds */
    uint64_t carry;  /* less than a period, left over from earlier waits */
    bool exited;     /* and no longer in the tree */
};

struct waits {
    struct waits_owner owner;
    uint64_t period;
    void *tree; /* for tsearch */
    TAILQ_HEAD(, thread) threads;
    size_t count;
    bool refused;
    size_t idle;                  /* threads whose last wait was left out */
    struct record_sample *buffer; /* for a copy of a stack */
};

static int compare_ids(const void *left, const void *right)
{
    return *(const pid_t *)left - *(const pid_t *)right;
}

static struct thread *find(const struct waits *waits, uint32_t tid)
{
    struct thread **found = tfind(&(pid_t){(pid_t)tid}, &waits->tree, compare_ids);
    return found ? *found : NULL;
}

static bool is_minor(const struct thread *thread)
{
    return (!thread->has_run && thread->tid != thread->pid) ||
           thread->schedule.cpu_time * MINOR_PART < thread->process->most_cpu_time;
}

/* An event loop's wait has no frame of the program, and nor has that of a JVM's launcher. */
static bool does_the_work(const struct thread *thread)
{
    return thread->schedule.cpu_time * 2 >= thread->process->most_cpu_time;
}

static void send_unsent(struct waits *waits, struct thread *thread)
{
    if (thread->sample && (!thread->is_outside_program || does_the_work(thread))) {
        thread->sample->period = waits->period;
        thread->carry += thread->unsent;
        for (; thread->carry >= waits->period; thread->carry -= waits->period) {
            thread->sample->id.time = thread->looked - number_min(thread->carry, thread->unsent);
            waits->owner.send(waits->owner.context, thread->sample);
        }
    }
    thread->unsent = 0;
}

static void forget_wait(struct thread *thread)
{
    free(thread->sample);
    thread->sample = NULL;
    thread->blocked_since = thread->unsent = 0;
}

static void count_until(struct thread *thread, uint64_t time)
{
    if (thread->blocked_since && time > thread->looked)
        thread->unsent += time - thread->looked;
    thread->looked = number_max(thread->looked, time);
}

/* For a thread that we will not see again as it is. */
static void end_last_wait(struct waits *waits, struct thread *thread)
{
    if (!is_minor(thread))
        send_unsent(waits, thread);
    else
        waits->idle += thread->blocked_since != 0;
    forget_wait(thread);
}

static struct thread *add_thread(struct waits *waits, uint32_t pid, uint32_t tid, uint64_t birth)
{
    const struct thread *first = find(waits, pid);
    struct thread *thread = xcalloc(1, sizeof *thread);
    *thread = (struct thread){.tid = (pid_t)tid, .pid = (pid_t)pid, .has_run = birth != 0};
    thread->process = first ? first->process : xcalloc(1, sizeof *thread->process);
    if (!thread->process->threads++)
        mappings_forget(&thread->process->mappings, birth);
    if (!tsearch(thread, &waits->tree, compare_ids))
        abort(); /* out of memory */
    TAILQ_INSERT_TAIL(&waits->threads, thread, link);
    waits->count++;
    return thread;
}

static void remove_thread(struct waits *waits, struct thread *thread)
{
    end_last_wait(waits, thread);
    if (--thread->process->threads == 0) {
        mappings_forget(&thread->process->mappings, 0);
        free(thread->process);
    }
    if (!thread->exited)
        tdelete(thread, &waits->tree, compare_ids);
    TAILQ_REMOVE(&waits->threads, thread, link);
    waits->count--;
    free(thread);
}

void waits_note(struct waits *waits, const struct perf_event_header *record)
{
    const struct record_task *task = (const void *)record;
    const struct record_comm *name = (const void *)record;
    struct thread *thread = NULL;
    if (record->type == PERF_RECORD_FORK && !find(waits, task->tid)) {
        add_thread(waits, task->pid, task->tid, task->time);
    } else if (record->type == PERF_RECORD_EXIT && (thread = find(waits, task->tid))) {
        count_until(thread, task->time);
        if (!is_minor(thread))
            end_last_wait(waits, thread);
        tdelete(thread, &waits->tree, compare_ids);
        thread->exited = true;
        thread->next_look = clock_now() + OUTLIVED_NS;
    } else if (record->type == PERF_RECORD_COMM) {
        uint64_t time = record_id_of(record).time;
        thread = find(waits, name->tid);
        if (!thread) {
            add_thread(waits, name->pid, name->tid, time);
        } else if (record->misc & PERF_RECORD_MISC_COMM_EXEC) {
            count_until(thread, time);
            end_last_wait(waits, thread);
            mappings_forget(&thread->process->mappings, time);
            thread->next_look = 0;
        }
    }
}

static struct walked_wait walk_stack(struct waits *waits, struct thread *thread)
{
    struct walked_wait walked = waits->owner.walk(waits->owner.context, waits->buffer);
    /* The ptrace sampler learns of new mappings only from threads that run. */
    struct known_mappings *mappings = &thread->process->mappings;
    if (walked.whole || !mappings_are_stale(mappings, waits->buffer))
        return walked;
    mappings_scan(mappings, waits->buffer->id, false, &waits->owner.changes);
    return waits->owner.walk(waits->owner.context, waits->buffer);
}

static void begin_wait(struct waits *waits, struct thread *thread, uint64_t now)
{
    struct proc_blocked blocked;
    errno = 0;
    if (!proc_blocked(thread->tid, &blocked)) {
        if ((errno == EPERM || errno == EACCES) && !waits->refused) {
            message_warn("cannot see where process %d waits: that needs its own user and "
                         "kernel.yama.ptrace_scope at 0, or else CAP_SYS_PTRACE",
                         thread->pid);
            waits->refused = true;
        }
        return;
    }
    struct cpu_registers registers = cpu_registers_at(blocked.pc, blocked.sp);
    ptrace_take_sample(waits->buffer, thread->tid, &registers,
                       &(struct sampler_options){.stack_bytes = SAMPLER_MAX_STACK_BYTES});
    waits->buffer->id = (struct record_id){(uint32_t)thread->pid, (uint32_t)thread->tid, now};
    struct walked_wait walked = walk_stack(waits, thread);
    struct proc_schedule after;
    if (!proc_schedule(thread->tid, &after) || after.runs != thread->schedule.runs)
        return; /* it has woken, so what we read may be torn */
    thread->blocked_since = now;
    thread->is_outside_program = walked.has_runtime && !walked.has_program_frames;
    bool is_for_child = blocked.call == SYS_wait4 || blocked.call == SYS_waitid;
    if ((is_for_child && !walked.has_program_frames) ||
        (thread->is_outside_program && thread->tid != thread->pid))
        return;
    size_t size = walked.sample->header.size;
    thread->sample = memcpy(xmalloc(size), walked.sample, size);
}

static void look(struct waits *waits, struct thread *thread, uint64_t now)
{
    uint64_t runs = thread->schedule.runs;
    thread->next_look = now + LOOK_NS;
    if (!proc_schedule(thread->tid, &thread->schedule))
        return; /* the record of its exit is on its way */
    struct process *process = thread->process;
    process->most_cpu_time = number_max(process->most_cpu_time, thread->schedule.cpu_time);
    bool has_run = thread->looked && thread->schedule.runs != runs;
    thread->has_run |= has_run;
    count_until(thread, now);
    if (has_run || !is_minor(thread))
        send_unsent(waits, thread);
    if (has_run || !thread->blocked_since) {
        forget_wait(thread);
        begin_wait(waits, thread, now);
    } else {
        uint64_t gap = number_min((now - thread->blocked_since) / GAP_PART, LONGEST_GAP_NS);
        thread->next_look = now + number_max(gap, LOOK_NS);
    }
}

static void bury(struct waits *waits, struct thread *thread)
{
    if (thread->blocked_since && !proc_has_ended(thread->pid)) {
        send_unsent(waits, thread);
        forget_wait(thread);
    }
    remove_thread(waits, thread);
}

/* Threads take turns, so that with very many each is merely looked at less often. */
void waits_tick(struct waits *waits)
{
    uint64_t now = clock_now();
    for (size_t i = 0, looks = 0, count = waits->count;
         i < count && waits->count && looks < LOOKS_A_TICK; i++) {
        struct thread *thread = TAILQ_FIRST(&waits->threads);
        TAILQ_REMOVE(&waits->threads, thread, link);
        TAILQ_INSERT_TAIL(&waits->threads, thread, link);
        if (now < thread->next_look)
            continue;
        looks++;
        if (thread->exited)
            bury(waits, thread);
        else
            look(waits, thread, clock_now());
    }
}

struct waits *waits_new(const struct waits_owner *owner, uint64_t period)
{
    struct waits *waits = xcalloc(1, sizeof *waits);
    waits->owner = *owner;
    waits->period = period;
    waits->buffer = xcalloc(1, SAMPLE_BUFFER_BYTES);
    TAILQ_INIT(&waits->threads);
    return waits;
}

void waits_finish(struct waits *waits)
{
    uint64_t now = clock_now();
    for (struct thread *thread = TAILQ_FIRST(&waits->threads), *next; thread; thread = next) {
        next = TAILQ_NEXT(thread, link);
        if (!thread->exited)
            count_until(thread, now);
        remove_thread(waits, thread);
    }
    if (waits->idle)
        message_note(
            "%zu thread%s did little and stayed blocked to the end; such waits are left out",
            waits->idle, waits->idle == 1 ? "" : "s");
    free(waits->buffer);
    free(waits);
}
