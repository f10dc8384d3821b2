#include "sample/ptrace_wait.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/number.h"

#define TRACEES (WEXITED | WNOHANG | __WALL | __WNOTHREAD)

enum {
    REST_FACTOR = 16, /* asking all threads takes one part in so many of the time */
    QUICK_SWEEP_NS = 10000
};

void waiter_await(struct waiter *waiter, pid_t tid)
{
    *vec_push(&waiter->awaited) = tid;
}

static void stop_awaiting(struct waiter *waiter, pid_t tid)
{
    for (size_t i = 0; i < waiter->awaited.count; i++) {
        if (waiter->awaited.items[i] == tid) {
            waiter->awaited.items[i] = waiter->awaited.items[--waiter->awaited.count];
            waiter->asked = 0;
        }
    }
}

void waiter_free(struct waiter *waiter)
{
    free(waiter->awaited.items);
    *waiter = (struct waiter){0};
}

void waiter_expect(struct waiter *waiter, pid_t tid)
{
    size_t place = 0;
    while (place < WAIT_LIKELY - 1 && waiter->likely[place] != tid)
        place++;
    memmove(waiter->likely + 1, waiter->likely, place * sizeof tid);
    waiter->likely[0] = tid;
    waiter->asked = 0;
}

static bool ask(idtype_t kind, pid_t tid, struct thread_news *news)
{
    siginfo_t info = {0};
    if (waitid(kind, (id_t)tid, &info, TRACEES | WNOWAIT) < 0 || !info.si_pid)
        return false;
    bool ended = info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED;
    *news = (struct thread_news){info.si_pid, ended, info.si_status & 0xff, info.si_status >> 8};
    return true;
}

bool waiter_ask(pid_t tid, struct thread_news *news)
{
    return tid > 0 && ask(P_PID, tid, news);
}

void waiter_reap(pid_t tid)
{
    siginfo_t info;
    waitid(P_PID, (id_t)tid, &info, TRACEES);
}

static bool ask_likely(struct waiter *waiter, struct thread_news *news)
{
    size_t awaited = waiter->awaited.count;
    while (waiter->asked < awaited + WAIT_LIKELY) {
        size_t i = waiter->asked++;
        if (waiter_ask(i < awaited ? waiter->awaited.items[i] : waiter->likely[i - awaited], news))
            return true;
    }
    return false;
}

static bool ask_around(struct waiter *waiter, struct thread_news *news)
{
    if (waiter->next_sweep && ask_likely(waiter, news))
        return true;
    uint64_t now = clock_now();
    if (now < waiter->next_sweep)
        return false;
    uint64_t used = clock_thread_time();
    if (ask(P_ALL, 0, news))
        return true;
    used = clock_thread_time() - used;
    waiter->unsure = false;
    waiter->next_sweep = used > QUICK_SWEEP_NS ? now + REST_FACTOR * used : 0;
    return false;
}

/* Gives the thread that SIGCHLD names, or 0 at the deadline. */
static pid_t wait_for_signal(uint64_t deadline)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    uint64_t now = clock_now(), left = deadline > now ? deadline - now : 0;
    struct timespec timeout = {(time_t)(left / 1000000000), (long)(left % 1000000000)};
    siginfo_t info;
    if (sigtimedwait(&child, &info, &timeout) < 0)
        return 0;
    return info.si_pid ? info.si_pid : -1;
}

static bool find_news(struct waiter *waiter, uint64_t deadline, struct thread_news *news)
{
    if (waiter->unsure && ask_around(waiter, news))
        return true;
    pid_t tid =
        wait_for_signal(waiter->unsure ? number_min(deadline, waiter->next_sweep) : deadline);
    if (!tid)
        return false;
    waiter->unsure = true;
    waiter->asked = 0;
    return waiter_ask(tid, news);
}

bool waiter_next(struct waiter *waiter, uint64_t deadline, struct thread_news *news)
{
    if (!find_news(waiter, deadline, news))
        return false;
    stop_awaiting(waiter, news->tid);
    return true;
}
