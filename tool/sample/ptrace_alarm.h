/* Where perf is allowed, the kernel stops a traced thread for us: an event on that thread sends it
 * SIGURG for each period. The event counts in user code only, so no system call is disturbed and no
 * sleeper is woken. SIGURG is ignored by default, so one that outlives us does no harm. */
#ifndef TOOL_SAMPLE_PTRACE_ALARM_H
#define TOOL_SAMPLE_PTRACE_ALARM_H

#include <signal.h>

#include "sample/options.h"

struct alarm {
    bool set;
    int fd;
    uint64_t count;  /* of events, up to the last stop or check */
    uint64_t period; /* of time; 0 for other events, whose period the kernel adjusts */
    bool rang;       /* since the last check */
};

/* False with errno. */
bool alarm_set(struct alarm *alarm, pid_t tid, const struct sampler_options *options);
void alarm_clear(struct alarm *alarm);

/* At the stop for a signal: whether the alarm sent it. */
bool alarm_sent(const struct alarm *alarm, pid_t tid, int signal);

/* At the alarm's stop: the weight of its sample. */
uint64_t alarm_take_period(struct alarm *alarm);

/* Whether the thread runs on with the alarm's signal blocked. Call it now and then. */
bool alarm_is_blocked(struct alarm *alarm, pid_t tid);

/* Whether a signal is still to come from an alarm that has been cleared. */
bool alarm_is_on_its_way(const struct alarm *alarm, pid_t tid);

#endif
