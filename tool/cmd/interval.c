#include "cmd/interval.h"

#include <signal.h>

#include "base/clock.h"

static sigset_t endings;

void interval_begin(void)
{
    struct sigaction hangup;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* not nohup */
        sigaddset(&endings, SIGHUP);
    sigprocmask(SIG_BLOCK, &endings, NULL);
}

bool interval_wait_until(uint64_t time)
{
    do {
        uint64_t now = clock_now(), left = time > now ? time - now : 0;
        struct timespec timeout = {(time_t)(left / 1000000000), (long)(left % 1000000000)};
        if (sigtimedwait(&endings, NULL, &timeout) > 0)
            return false;
    } while (clock_now() < time);
    return true;
}
