/* Keeps a traced thread's system calls as they would have been. Stopping a thread acts on its call
 * as a signal does, and so does a signal that it would have ignored if it were not traced. The
 * kernel restarts most calls by itself, but some fail with EINTR and some transfer only part. */
#ifndef TOOL_SAMPLE_PTRACE_CALLS_H
#define TOOL_SAMPLE_PTRACE_CALLS_H

#include "linux/cpu.h"

/* While `active`, the thread is making a call of ours for the rest of a transfer: resume it with
 * PTRACE_SYSCALL, and do not interrupt it. */
struct call_repair {
    bool active, entered;
    struct cpu_registers saved; /* as the thread's own call will return */
};

/* At a stop that only tracing causes. */
void call_repair_begin(struct call_repair *repair, pid_t tid,
                       const struct cpu_registers *registers);

/* At a system call stop. With `last`, no further call is made. */
void call_repair_step(struct call_repair *repair, pid_t tid, bool last);

/* At any other stop, before anything else: puts the thread's own registers back. */
void call_repair_cancel(struct call_repair *repair, pid_t tid);

#endif
