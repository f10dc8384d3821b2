#include "sample/refusal.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/message.h"
#include "linux/descriptors.h"
#include "linux/proc.h"

static bool can_trace_any(void)
{
    return proc_status(getpid(), "CapEff", 16) >> CAP_SYS_PTRACE & 1;
}

/* What both samplers need: the right to read the process's memory. NULL if we have it. */
static char *explain_access(pid_t pid)
{
    if (can_trace_any() || proc_is_readable(pid))
        return NULL;
    uid_t owner = (uid_t)proc_status(pid, "Uid", 10);
    if (owner != getuid())
        return xformat("it belongs to another user (%u); run as that user, or with CAP_SYS_PTRACE "
                       "(sudo, or docker run --cap-add SYS_PTRACE)",
                       owner);
    return xstrdup("it has privileges that we lack, or has made itself undumpable, so "
                   "CAP_SYS_PTRACE is needed (sudo, or docker run --cap-add SYS_PTRACE)");
}

static char *explain_perf(int error)
{
    int64_t level = proc_setting("kernel/perf_event_paranoid");
    if (level > 2)
        return xformat("kernel.perf_event_paranoid is %" PRId64 ", and must be 2 or less without "
                       "CAP_PERFMON; --sampler ptrace can sample CPU time without it",
                       level);
    return xformat("perf_event_open: %s; kernel.perf_event_paranoid is %" PRId64 ", which allows "
                   "events in user code, and for the kernel's must be 1 or less; a container's "
                   "seccomp filter may also forbid the call; --sampler ptrace can sample CPU time "
                   "without it",
                   strerror(error), level);
}

static char *explain_ptrace(int error)
{
    int64_t scope = proc_setting("kernel/yama/ptrace_scope");
    if (scope >= 3)
        return xstrdup("kernel.yama.ptrace_scope is 3, which forbids all tracing until a reboot");
    if (scope && !can_trace_any())
        return xformat("kernel.yama.ptrace_scope is %" PRId64 ", so CAP_SYS_PTRACE is needed "
                       "(sudo, or docker run --cap-add SYS_PTRACE)%s",
                       scope, scope == 1 ? " unless jitscope launches the program" : "");
    return xformat("ptrace: %s; a seccomp filter or a security module forbids it", strerror(error));
}

static char *explain_permission(struct refusal refusal, enum sampler_kind kind)
{
    pid_t tracer = (pid_t)proc_status(refusal.pid, "TracerPid", 10);
    if (kind == SAMPLER_PTRACE && tracer) {
        pid_t process = (pid_t)proc_status(tracer, "Tgid", 10);
        return xformat("process %d already traces it", process ? process : tracer);
    }
    char *access = explain_access(refusal.pid);
    if (access)
        return access;
    return kind == SAMPLER_PERF ? explain_perf(refusal.error) : explain_ptrace(refusal.error);
}

char *refusal_reason(struct refusal refusal, enum sampler_kind kind)
{
    switch (refusal.error) {
    case ESRCH:
        return xstrdup("it has ended");
    case EACCES:
    case EPERM:
    case ENOSYS:
        return explain_permission(refusal, kind);
    case EMFILE:
        return xformat("the limit of %" PRIu64 " open files is reached; raise it with ulimit -n",
                       descriptors_limit());
    case ENOBUFS:
        return xstrdup("no memory may be locked for its samples; end other profilers, or raise "
                       "ulimit -l or kernel.perf_event_mlock_kb");
    case ENOTSUP:
        if (kind == SAMPLER_PTRACE)
            return xstrdup("this kernel has no /proc/PID/schedstat (CONFIG_SCHED_INFO)");
        break;
    default:
        break;
    }
    if (kind == SAMPLER_PERF)
        return xformat("perf_event_open: %s; try --sampler ptrace", strerror(refusal.error));
    return xformat("ptrace: %s", strerror(refusal.error));
}

void refusal_warn_of_child(struct refusal refusal, enum sampler_kind kind)
{
    char *reason = refusal_reason(refusal, kind);
    message_warn("child process %d is not sampled: %s", refusal.pid, reason);
    free(reason);
}
