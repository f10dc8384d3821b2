#include "sample/ptrace_alarm.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "linux/descriptors.h"
#include "linux/proc.h"

bool alarm_set(struct alarm *alarm, pid_t tid, const struct sampler_options *options)
{
    struct perf_event_attr attr = {
        .type = options->event->type,
        .size = PERF_ATTR_SIZE_VER5,
        .config = options->event->config,
        .sample_freq = options->frequency,
        .freq = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    uint64_t period = 0;
    if (sampled_event_is_time(options->event)) {
        /* A little longer than the perf sampler's, or its samples could all fall in our stops. */
        period = 1000000000 / options->frequency;
        period += period / 256;
        attr.config = PERF_COUNT_SW_TASK_CLOCK;
        attr.sample_period = period;
        attr.freq = 0;
    }
    int fd = (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return false;
    errno = EMFILE;
    if (!descriptors_can_spare(fd) ||
        fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) < 0 ||
        fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETFL, O_ASYNC) < 0) {
        close(fd);
        return false;
    }
    *alarm = (struct alarm){.set = true, .fd = fd, .period = period};
    return true;
}

/* The descriptor's number is kept, to tell a signal that is already on its way. */
void alarm_clear(struct alarm *alarm)
{
    if (alarm->set)
        close(alarm->fd);
    alarm->set = false;
}

bool alarm_sent(const struct alarm *alarm, pid_t tid, int signal)
{
    siginfo_t info;
    return signal == SIGURG && alarm->fd && ptrace(PTRACE_GETSIGINFO, tid, NULL, &info) == 0 &&
           info.si_code == POLL_IN && info.si_fd == alarm->fd;
}

static uint64_t count_new_events(struct alarm *alarm)
{
    uint64_t before = alarm->count;
    return read(alarm->fd, &alarm->count, sizeof alarm->count) > 0 ? alarm->count - before : 0;
}

uint64_t alarm_take_period(struct alarm *alarm)
{
    alarm->rang = true;
    return alarm->period ? alarm->period : count_new_events(alarm);
}

bool alarm_is_blocked(struct alarm *alarm, pid_t tid)
{
    bool rang = alarm->rang;
    alarm->rang = false;
    uint64_t bit = UINT64_C(1) << (SIGURG - 1);
    return alarm->set && !rang && count_new_events(alarm) && proc_status(tid, "SigBlk", 16) & bit &&
           proc_status(tid, "SigPnd", 16) & bit;
}

bool alarm_is_on_its_way(const struct alarm *alarm, pid_t tid)
{
    uint64_t bit = UINT64_C(1) << (SIGURG - 1);
    return alarm->fd && proc_status(tid, "SigPnd", 16) & bit &&
           !(proc_status(tid, "SigBlk", 16) & bit);
}
