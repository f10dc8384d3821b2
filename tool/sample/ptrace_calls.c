#include "sample/ptrace_calls.h"

#include <errno.h>
#include <limits.h>
#include <linux/major.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "linux/proc.h"

/* Results that the kernel keeps to itself. */
enum {
    RESTART_FIRST = 512,
    RESTART_ALWAYS = 513,
    RESTART_UNLESS_HANDLED = 514, /* becomes EINTR if a signal handler runs */
    RESTART_LAST = 516
};

/* A watched call takes two stops, so on average watching adds half a stop to a sample. */
enum {
    CALL_COST = 4,
    FEW_CALLS = 4 * CALL_COST,
    MANY_CALLS = 64 * CALL_COST
};

bool calls_are_watched(const struct call_watch *watch)
{
    return cpu_tells_calls && watch->credit >= CALL_COST;
}

void calls_watch_next(struct call_watch *watch)
{
    watch->credit = MANY_CALLS;
}

/* Whether the call is one that goes on until all is transferred, and has moved so much that a pipe
 * would not take it in one piece. */
static bool is_long_transfer(const struct cpu_call *call)
{
    switch (call->number) {
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendfile:
    case SYS_splice:
        return call->result >= PIPE_BUF;
    default:
        return false;
    }
}

/* A read from /dev/zero or /dev/urandom is expected to be whole, and can simply begin again. */
static bool is_short_endless_read(pid_t tid, const struct cpu_call *call)
{
    if (call->result <= 0)
        return false;
    if (call->number == SYS_getrandom)
        return (uint64_t)call->result < call->arguments[1];
    if (call->number != SYS_read || (uint64_t)call->result >= call->arguments[2])
        return false;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, (int)call->arguments[0]);
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISCHR(status.st_mode) || major(status.st_rdev) != MEM_MAJOR)
        return false;
    unsigned device = minor(status.st_rdev);
    return device == 5 || device == 8 || device == 9; /* zero, random and urandom */
}

static void restart(pid_t tid, const struct cpu_registers *registers, int how)
{
    struct cpu_registers changed = *registers;
    cpu_set_result(&changed, -how);
    cpu_write(tid, &changed);
}

void calls_after_ignored_signal(pid_t tid, const struct cpu_registers *registers)
{
    struct cpu_call call;
    if (cpu_get_call(registers, &call) && call.result == -EINTR && call.number != SYS_close)
        restart(tid, registers, RESTART_UNLESS_HANDLED);
}

void calls_after_interrupt(struct call_watch *watch, pid_t tid,
                           const struct cpu_registers *registers)
{
    watch->credit += watch->credit < MANY_CALLS;
    struct cpu_call call;
    if (!cpu_get_call(registers, &call))
        return;
    if (is_short_endless_read(tid, &call)) {
        restart(tid, registers, RESTART_ALWAYS);
        calls_watch_next(watch); /* so that it is not interrupted again */
    } else if (is_long_transfer(&call) && watch->credit < FEW_CALLS) {
        watch->credit = FEW_CALLS;
    } else {
        calls_after_ignored_signal(tid, registers);
    }
}

void calls_postpone(pid_t tid)
{
    struct cpu_registers registers;
    struct cpu_call call;
    /* A seccomp filter would see the skipped call as an unknown one, and might kill for it. */
    if (!cpu_read(tid, &registers) || !cpu_get_call(&registers, &call) || !proc_is_unfiltered(tid))
        return;
    cpu_postpone_call(&registers);
    cpu_write(tid, &registers);
}

void calls_leave(struct call_watch *watch, const struct cpu_registers *registers, bool waited)
{
    struct cpu_call call;
    if (waited && cpu_get_call(registers, &call) && is_long_transfer(&call))
        calls_watch_next(watch);
    else if (watch->credit >= CALL_COST)
        watch->credit -= CALL_COST;
}

bool calls_has_mapped_code(const struct cpu_registers *registers)
{
    struct cpu_call call;
    return cpu_get_call(registers, &call) && call.number == SYS_mmap && call.result > 0 &&
           call.arguments[2] & PROT_EXEC && !(call.arguments[3] & (MAP_ANONYMOUS | MAP_SHARED));
}

bool calls_was_blocked(const struct cpu_registers *registers)
{
    struct cpu_call call;
    return cpu_get_call(registers, &call) &&
           (call.result == -EINTR ||
            (call.result <= -RESTART_FIRST && call.result >= -RESTART_LAST));
}
