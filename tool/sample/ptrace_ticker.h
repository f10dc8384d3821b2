/* Decides, without perf, which threads to stop at each tick and whether a stop yields a sample.
 *
 * A thread that has used CPU time lately is active, and is looked at in every tick. The others cost
 * nothing until their process's CPU clock runs ahead of its active threads; we then search among
 * them, with an effort in proportion to the time that is missing.
 *
 * /proc calls a thread running even if it only waits for a CPU. So a thread gets at most a sample
 * for each period of CPU time that it has used, and none in a call in which it may have slept. */
#ifndef TOOL_SAMPLE_PTRACE_TICKER_H
#define TOOL_SAMPLE_PTRACE_TICKER_H

#include "linux/cpu.h"
#include "sample/ptrace_tasks.h"
#include "sample/ptrace_wait.h"

struct ticker {
    uint64_t period;
    uint64_t next; /* the time of the next tick */
    TAILQ_HEAD(, traced_thread) active;
    uint64_t cpu_time, samples; /* of all threads so far */
};

void ticker_start(struct ticker *ticker, uint64_t period);

/* `newborn` means that all of the thread's CPU time is ours to sample. */
void ticker_add(struct ticker *ticker, struct traced_thread *thread, bool newborn);
void ticker_remove(struct ticker *ticker, struct traced_thread *thread);

/* Interrupts the threads that are running. */
void ticker_tick(struct ticker *ticker, struct traced_tasks *tasks, struct waiter *waiter);

/* At the stop that an interrupt caused: whether to take a sample. */
bool ticker_wants_sample(struct ticker *ticker, struct traced_thread *thread,
                         const struct cpu_registers *registers);

/* Around a watched call. The second gives the number of samples that the call's own time earns. */
void ticker_enter_call(struct ticker *ticker, struct traced_thread *thread);
uint64_t ticker_leave_call(struct ticker *ticker, struct traced_thread *thread, bool *waited);

/* Says so if much of the CPU time has no sample. */
void ticker_warn_of_gaps(const struct ticker *ticker);

#endif
