/* Keeps a traced thread's system calls as they would have been.
 *
 * Stopping a thread acts on its call as a signal does: most calls are restarted by the kernel, but
 * some fail with EINTR, and a transfer that has to wait returns what it has done so far. The first
 * kind can be restarted. A short write cannot be continued safely, since the count would be wrong
 * if we died meanwhile. So we watch a thread's calls, as far as that is cheap or the thread is
 * known to make long writes, and never interrupt a thread that is seen to be in one.
 *
 * Each change here is a single write of the registers, and is right whether we live on or not. */
#ifndef TOOL_SAMPLE_PTRACE_CALLS_H
#define TOOL_SAMPLE_PTRACE_CALLS_H

#include "linux/cpu.h"

struct call_watch {
    uint32_t credit; /* samples earn it, and watched calls use it up */
    bool inside;     /* the thread has entered a call, and will stop when it leaves */
};

/* Whether to resume the thread with PTRACE_SYSCALL. */
bool calls_are_watched(const struct call_watch *watch);

/* Watches the thread's next few dozen calls. */
void calls_watch_next(struct call_watch *watch);

/* At the stop that an interrupt of ours caused. */
void calls_after_interrupt(struct call_watch *watch, pid_t tid,
                           const struct cpu_registers *registers);

/* At the stop for a signal that the thread would never have seen, were it not traced. */
void calls_after_ignored_signal(pid_t tid, const struct cpu_registers *registers);

/* At the entry of a call that an interrupt of ours would cut short: has the thread take the
 * interrupt first, if that is safe. */
void calls_postpone(pid_t tid);

/* At the end of a watched call. `waited` means that the thread left its CPU during it. */
void calls_leave(struct call_watch *watch, const struct cpu_registers *registers, bool waited);

/* Whether the call that is ending has mapped a file's code, or the marker of a jitdump. */
bool calls_has_mapped_code(const struct cpu_registers *registers);

/* Whether the thread was waiting in a call, or about to, when the stop broke that off. */
bool calls_was_blocked(const struct cpu_registers *registers);

#endif
