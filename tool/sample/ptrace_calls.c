#include "sample/ptrace_calls.h"

#include <errno.h>
#include <linux/major.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

/* Results that the kernel keeps to itself. */
enum {
    RESTART_CALL = 512,
    RESTART_UNLESS_HANDLED = 514 /* becomes EINTR if a signal handler runs */
};

static bool peek(pid_t tid, uint64_t address, void *copy, size_t size)
{
    struct iovec local = {copy, size}, remote = {(void *)(uintptr_t)address, size};
    return process_vm_readv(tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

static struct stat stat_descriptor(pid_t tid, uint64_t fd)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, (int)fd);
    struct stat status;
    return stat(path, &status) == 0 ? status : (struct stat){0};
}

/* A short write to a file means that it is full, and trying again could raise SIGXFSZ. */
static bool is_stream(pid_t tid, uint64_t fd)
{
    mode_t mode = stat_descriptor(tid, fd).st_mode;
    return S_ISFIFO(mode) || S_ISSOCK(mode) || S_ISCHR(mode);
}

/* Short reads are usual, except from /dev/zero and /dev/urandom. */
static bool is_endless(pid_t tid, uint64_t fd)
{
    struct stat status = stat_descriptor(tid, fd);
    return S_ISCHR(status.st_mode) && major(status.st_rdev) == MEM_MAJOR;
}

/* `buffer` is two arguments: an address and a size. */
static bool skip_in_buffer(uint64_t *buffer, uint64_t done)
{
    if (done >= buffer[1])
        return false;
    buffer[0] += done;
    buffer[1] -= done;
    return true;
}

/* Sets `buffer` to the rest of the first piece that is not done. */
static bool skip_in_pieces(pid_t tid, uint64_t pieces, uint64_t count, uint64_t done,
                           uint64_t *buffer)
{
    for (uint64_t i = 0; i < count; i++) {
        if (!peek(tid, pieces + i * sizeof(struct iovec), buffer, sizeof(struct iovec)))
            return false;
        if (skip_in_buffer(buffer, done))
            return true;
        done -= buffer[1];
    }
    return false;
}

/* Turns a call that transferred only part into the call that carries on from there. */
static bool continue_transfer(pid_t tid, struct cpu_call *call)
{
    uint64_t *arguments = call->arguments, done = (uint64_t)call->result;
    struct msghdr message;
    switch (call->number) {
    case SYS_getrandom:
        return skip_in_buffer(arguments, done);
    case SYS_read:
        return skip_in_buffer(arguments + 1, done) && is_endless(tid, arguments[0]);
    case SYS_write:
    case SYS_sendto:
        return skip_in_buffer(arguments + 1, done) && is_stream(tid, arguments[0]);
    case SYS_writev:
        call->number = SYS_write;
        return skip_in_pieces(tid, arguments[1], arguments[2], done, arguments + 1) &&
               is_stream(tid, arguments[0]);
    case SYS_sendmsg:
        call->number = SYS_sendto;
        arguments[3] = arguments[2];
        arguments[4] = arguments[5] = 0;
        return peek(tid, arguments[1], &message, sizeof message) &&
               skip_in_pieces(tid, (uintptr_t)message.msg_iov, message.msg_iovlen, done,
                              arguments + 1);
    default:
        return false;
    }
}

void call_repair_begin(struct call_repair *repair, pid_t tid, const struct cpu_registers *registers)
{
    struct cpu_call call;
    if (!cpu_get_call(registers, &call))
        return;
    struct cpu_registers changed = *registers;
    if (call.result == -EINTR && call.number != SYS_close) {
        cpu_set_result(&changed, -RESTART_UNLESS_HANDLED);
        cpu_write(tid, &changed);
    } else if (call.result > 0 && continue_transfer(tid, &call)) {
        *repair = (struct call_repair){.active = true, .saved = *registers};
        cpu_set_call(&changed, &call);
        cpu_write(tid, &changed);
    }
}

void call_repair_step(struct call_repair *repair, pid_t tid, bool last)
{
    if (!repair->entered) {
        repair->entered = true;
        return;
    }
    struct cpu_registers registers;
    struct cpu_call ours, theirs;
    if (!cpu_read(tid, &registers) || !cpu_get_call(&registers, &ours) ||
        !cpu_get_call(&repair->saved, &theirs))
        return;
    if (ours.result > 0)
        cpu_set_result(&repair->saved, theirs.result + ours.result);
    call_repair_cancel(repair, tid);
    /* If a signal cut our call short, its own stop comes next and decides. */
    if (!last && (ours.result > 0 || ours.result == -RESTART_CALL)) {
        registers = repair->saved;
        call_repair_begin(repair, tid, &registers);
    }
}

void call_repair_cancel(struct call_repair *repair, pid_t tid)
{
    if (repair->active)
        cpu_write(tid, &repair->saved);
    repair->active = false;
}
