#include "sample/ptrace_wait.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/number.h"

#define TRACEES (WEXITED | WNOHANG | __WALL | __WNOTHREAD)

enum {
    REST_FACTOR = 8, /* asking all threads takes one part in so many of the time */
    QUICK_SWEEP_NS = 5000,
    LONGEST_REST_NS = 2000000
};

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

static bool ask_around(struct waiter *waiter, struct thread_news *news)
{
    uint64_t start = clock_now();
    if (start < waiter->next_sweep) {
        while (waiter->asked < WAIT_LIKELY)
            if (waiter_ask(waiter->likely[waiter->asked++], news))
                return true;
        return false;
    }
    if (ask(P_ALL, 0, news))
        return true;
    uint64_t end = clock_now(), cost = end - start;
    waiter->unsure = false;
    if (cost > QUICK_SWEEP_NS)
        waiter->next_sweep = end + number_min(REST_FACTOR * cost, LONGEST_REST_NS);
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

bool waiter_next(struct waiter *waiter, uint64_t deadline, struct thread_news *news)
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
