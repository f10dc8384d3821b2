/* Learns which traced threads have stopped or ended. To ask the kernel for news of any thread costs
 * time for each thread, so we ask the likely ones by their ids, and all only now and then.
 *
 * News is looked at and never taken. A signal that a thread has stopped for therefore stays with
 * the thread, and is delivered if we die. */
#ifndef TOOL_SAMPLE_PTRACE_WAIT_H
#define TOOL_SAMPLE_PTRACE_WAIT_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/memory.h"

enum {
    WAIT_LIKELY = 6
};

struct thread_news {
    pid_t tid;
    bool ended;
    int signal, event; /* of a stop */
};

/* Zero is a good start. */
struct waiter {
    VEC(pid_t) awaited;        /* threads that have been told to stop */
    pid_t likely[WAIT_LIKELY]; /* the latest first */
    size_t asked;              /* of those two lists, since the last SIGCHLD */
    bool unsure;         /* SIGCHLD has come since all were asked, and may stand for several */
    uint64_t next_sweep; /* 0 while asking all is cheap */
};

/* These note a thread that is about to stop, and one that may well stop soon. */
void waiter_await(struct waiter *waiter, pid_t tid);
void waiter_expect(struct waiter *waiter, pid_t tid);

/* Leaves it as good as new. */
void waiter_free(struct waiter *waiter);

/* Gives false at the deadline, or sooner if SIGCHLD brought no news. The caller must resume the
 * thread or reap it, or else the same news comes again. SIGCHLD must be blocked in all threads. */
bool waiter_next(struct waiter *waiter, uint64_t deadline, struct thread_news *news);

/* News of one thread, without waiting. */
bool waiter_ask(pid_t tid, struct thread_news *news);

void waiter_reap(pid_t tid);

#endif
