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

enum {
    WAIT_LIKELY = 4
};

struct thread_news {
    pid_t tid;
    bool ended;
    int signal, event; /* of a stop */
};

/* Zero is a good start. */
struct waiter {
    pid_t likely[WAIT_LIKELY]; /* the latest first */
    unsigned asked;            /* of them, since the last SIGCHLD */
    bool unsure; /* SIGCHLD has come since all were asked, and may stand for several */
    uint64_t next_sweep;
};

/* Notes a thread that may well stop soon. */
void waiter_expect(struct waiter *waiter, pid_t tid);

/* Gives false at the deadline, or sooner if SIGCHLD brought no news. The caller must resume the
 * thread or reap it, or else the same news comes again. SIGCHLD must be blocked in all threads. */
bool waiter_next(struct waiter *waiter, uint64_t deadline, struct thread_news *news);

/* News of one thread, without waiting. */
bool waiter_ask(pid_t tid, struct thread_news *news);

void waiter_reap(pid_t tid);

#endif
