#include "sample/ptrace_watchdog.h"

#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"

#define ESCAPE_SIGNAL SIGRTMIN

enum {
    PATIENCE_NS = 200 * 1000 * 1000
};

struct timer {
    bool exists;
    timer_t id;
};

static _Thread_local struct timer continuer, escaper;
static _Thread_local uint64_t fed;
static _Thread_local sigjmp_buf escape;
static _Thread_local volatile sig_atomic_t seizing;

static void make_timer(struct timer *timer, int signal)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = signal};
    event._sigev_un._tid = gettid();
    timer->exists = timer_create(CLOCK_MONOTONIC, &event, &timer->id) == 0;
}

static void set_timer(const struct timer *timer, long nanoseconds)
{
    struct timespec wait = {0, nanoseconds};
    if (timer->exists)
        timer_settime(timer->id, 0, &(struct itimerspec){wait, wait}, NULL);
}

/* The kernel would restart the call after a handler that returns. */
static void give_up_seizing(int signal)
{
    (void)signal;
    if (seizing)
        siglongjmp(escape, 1); /* NOLINT(cert-msc54-cpp): only the system call is left */
}

void watchdog_start(void)
{
    make_timer(&continuer, SIGCONT);
    make_timer(&escaper, ESCAPE_SIGNAL);
    sigaction(ESCAPE_SIGNAL,
              &(struct sigaction){.sa_handler = give_up_seizing, .sa_flags = SA_NODEFER}, NULL);
    sigset_t ours;
    sigemptyset(&ours);
    sigaddset(&ours, SIGCONT); /* a timer does not send a signal that is still pending */
    sigaddset(&ours, ESCAPE_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &ours, NULL);
    watchdog_feed();
}

void watchdog_feed(void)
{
    uint64_t now = clock_now();
    if (now - fed > PATIENCE_NS / 4) {
        set_timer(&continuer, PATIENCE_NS);
        fed = now;
    }
}

void watchdog_stop(void)
{
    if (continuer.exists)
        timer_delete(continuer.id);
    if (escaper.exists)
        timer_delete(escaper.id);
}

/* An exec holds a lock that seizing needs, while it waits for us to reap its other threads. */
int watchdog_seize(pid_t tid, int options)
{
    volatile int error = EINTR;
    watchdog_feed();
    if (!sigsetjmp(escape, false)) {
        set_timer(&escaper, PATIENCE_NS / 4);
        seizing = true;
        error = ptrace(PTRACE_SEIZE, tid, NULL, (void *)(intptr_t)options) < 0 ? errno : 0;
    }
    seizing = false;
    set_timer(&escaper, 0);
    return error;
}
