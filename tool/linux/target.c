#include "linux/target.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/message.h"

void target_add(struct target *target, pid_t pid, pid_t parent)
{
    for (size_t i = 0; i < target->processes.count; i++)
        if (target->processes.items[i].pid == pid)
            return;
    int end_fd = parent ? -1 : (int)syscall(SYS_pidfd_open, pid, 0);
    *vec_push(&target->processes) = (struct target_process){pid, parent, end_fd};
    target->named += !parent;
}

static bool has_ended(const struct target_process *process)
{
    if (process->end_fd < 0)
        return proc_has_ended(process->pid);
    return poll(&(struct pollfd){process->end_fd, POLLIN, 0}, 1, 0) > 0;
}

void target_add_children(struct target *target, pid_t parent)
{
    proc_ids children = proc_children(parent);
    /* We are a child ourselves when the user names their shell. */
    for (size_t i = 0; i < children.count; i++)
        if (children.items[i] != getpid() && !proc_has_ended(children.items[i]))
            target_add(target, children.items[i], parent);
    free(children.items);
}

void target_refresh(struct target *target)
{
    for (size_t i = 0; i < target->processes.count; i++)
        target_add_children(target, target->processes.items[i].pid);
}

static bool is_process(pid_t pid)
{
    errno = 0;
    pid_t process = (pid_t)proc_status(pid, "Tgid", 10);
    if (process == pid)
        return true;
    if (process)
        message_fail("%d is a thread; give its process, %d", pid, process);
    else if (errno == EMFILE || errno == ENFILE)
        message_fail("cannot read /proc/%d: %s; raise the limit with ulimit -n", pid,
                     strerror(errno));
    else
        message_fail("there is no process %d in /proc", pid);
    return false;
}

bool target_attach(struct target *target, const proc_ids *pids)
{
    *target = (struct target){0};
    for (size_t i = 0; i < pids->count; i++) {
        if (!is_process(pids->items[i])) {
            target_free(target);
            return false;
        }
        target_add(target, pids->items[i], 0);
    }
    target_refresh(target);
    return true;
}

void target_launch(struct target *target, pid_t child)
{
    *target = (struct target){.launched = true};
    target_add(target, child, 0);
}

static const struct target_process *first_running(const struct target *target)
{
    for (size_t i = 0; i < target->named; i++)
        if (!has_ended(&target->processes.items[i]))
            return &target->processes.items[i];
    return NULL;
}

bool target_has_ended(const struct target *target)
{
    return !first_running(target);
}

int target_end_fd(const struct target *target)
{
    const struct target_process *running = target->named > 1 ? first_running(target) : NULL;
    return (running ? running : target->processes.items)->end_fd;
}

void target_free(struct target *target)
{
    for (size_t i = 0; i < target->named; i++)
        if (target->processes.items[i].end_fd >= 0)
            close(target->processes.items[i].end_fd);
    free(target->processes.items);
    *target = (struct target){0};
}
