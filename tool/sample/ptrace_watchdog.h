/* Traced threads wait for the tracer, so it must never stand still. Two things could make it:
 * SIGSTOP, which cannot be caught, and attaching to a process that is in the middle of an exec. */
#ifndef TOOL_SAMPLE_PTRACE_WATCHDOG_H
#define TOOL_SAMPLE_PTRACE_WATCHDOG_H

#include <sys/types.h>

/* From now on we are sent SIGCONT whenever this thread has not fed the watchdog for a while. */
void watchdog_start(void);
void watchdog_feed(void);
void watchdog_stop(void);

/* PTRACE_SEIZE, from the thread that started the watchdog. Gives 0 or an errno, which is EINTR if
 * the caller must handle the news of its threads first. */
int watchdog_seize(pid_t tid, int options);

#endif
