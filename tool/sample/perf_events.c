#include "sample/perf_events.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/message.h"
#include "base/number.h"
#include "base/number_map.h"
#include "linux/descriptors.h"
#include "linux/kernel.h"
#include "sample/event.h"

enum {
    SMALL_RING_BYTES = 512 << 10, /* what any user may lock for each online CPU, by default */
    LARGE_RING_BYTES = 8 << 20,   /* for samples with stacks: 136 ms of the largest at 999 Hz */
    ALL_RINGS_BYTES = 64 << 20,
    MAX_LISTINGS = 32,
    SILENT_PERIODS = 8,       /* a thread that runs for so long without a sample has no events */
    READ_FORMAT_LOST = 1 << 4 /* since Linux 6.0 */
};

/* How a thread has come by its events. */
enum origin {
    NO_EVENTS,
    OWN,
    INHERITED,
    PRESUMED /* its birth was recorded, but may have begun before its creator had events */
};

typedef VEC(int) event_set;

struct perf_events {
    struct perf_event_attr attr;
    cpu_numbers cpus;
    struct rings *rings;
    event_set fds, second;
    bool using_second;
    uint64_t lost;             /* by events that are closed */
    struct number_map origins; /* by thread, while we attach */
    size_t left_out;           /* threads for which there were no descriptors */
};

#define RUNNING (UINT64_C(1) << 63) /* in a rank */

struct candidate {
    pid_t tid;
    const struct target_process *process;
    uint64_t rank; /* the busiest come first, in case the descriptors run out */
};

typedef VEC(struct candidate) candidates;

/* Asks for less until the kernel agrees. Newer ones refuse an ordinary user any call chain unless
 * its kernel part is excluded as well. */
static int open_event(const struct perf_events *events, struct perf_event_attr *attr, pid_t tid,
                      int cpu)
{
    for (;;) {
        int fd = (int)syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
        if (fd >= 0 || events->fds.count)
            return fd;
        bool forbidden = errno == EACCES || errno == EPERM;
        bool kernel_only = sampled_event_needs_kernel(attr->type, attr->config);
        if (forbidden && !attr->exclude_kernel && !kernel_only)
            attr->exclude_kernel = attr->exclude_callchain_kernel = 1;
        else if (errno == EINVAL && attr->read_format)
            attr->read_format = 0;
        else
            return -1;
    }
}

/* Gives 0 or an errno. */
static int watch_thread(struct perf_events *events, event_set *set, struct perf_event_attr *attr,
                        pid_t tid)
{
    size_t before = set->count;
    if (before && !descriptors_can_spare(set->items[before - 1] + (int)events->cpus.count))
        return EMFILE;
    int error = ENODEV;
    for (size_t i = 0; i < events->cpus.count; i++) {
        int fd = open_event(events, attr, tid, events->cpus.items[i]);
        error = fd < 0 ? errno : rings_connect(events->rings, i, fd);
        if (!error)
            *vec_push(set) = fd;
        else if (fd >= 0)
            close(fd);
        if (error && error != ENODEV && error != ENOENT) /* those: a core without the event */
            return error;
    }
    return set->count > before ? 0 : error;
}

static void note_origins(void *context, const struct perf_event_header *record)
{
    struct number_map *origins = context;
    const struct record_task *birth = (const void *)record;
    bool is_birth = record->type == PERF_RECORD_FORK;
    uint32_t author = is_birth ? birth->parent_tid : record_id_of(record).tid;
    uint64_t origin = number_map_get(origins, author);
    if (origin == PRESUMED)
        number_map_set(origins, author, INHERITED);
    if (is_birth && number_map_get(origins, birth->tid) == NO_EVENTS)
        number_map_set(origins, birth->tid, origin == OWN ? PRESUMED : INHERITED);
}

static bool counts_time(const struct perf_events *events)
{
    return sampled_event_is_time(
        &(struct sampled_event){.type = events->attr.type, .config = events->attr.config});
}

static bool has_run_in_silence(const struct perf_events *events, pid_t tid)
{
    struct proc_schedule schedule = {0};
    proc_schedule(tid, &schedule);
    return counts_time(events) &&
           schedule.cpu_time > SILENT_PERIODS * (1000000000 / events->attr.sample_freq);
}

static int compare_candidates(const void *left, const void *right)
{
    return number_compare(((const struct candidate *)right)->rank,
                          ((const struct candidate *)left)->rank);
}

/* The threads that are not known to have events. */
static candidates find_candidates(struct perf_events *events, const struct target *target)
{
    candidates found = {0};
    for (size_t i = 0; i < target->processes.count; i++) {
        proc_ids threads = proc_threads(target->processes.items[i].pid);
        if (!threads.count) /* the kernel will tell whether it has ended, or what else is wrong */
            *vec_push(&threads) = target->processes.items[i].pid;
        for (size_t j = 0; j < threads.count; j++) {
            struct proc_stat stat = {0};
            uint64_t origin = number_map_get(&events->origins, (uint64_t)threads.items[j]);
            if (origin == OWN || origin == INHERITED)
                continue;
            proc_stat(threads.items[j], &stat);
            uint64_t rank = (stat.state == 'R' ? RUNNING : 0) | stat.cpu_ticks;
            *vec_push(&found) =
                (struct candidate){threads.items[j], &target->processes.items[i], rank};
        }
        free(threads.items);
    }
    rings_preview(events->rings, &(struct record_sink){note_origins, &events->origins});
    if (found.count)
        qsort(found.items, found.count, sizeof *found.items, compare_candidates);
    return found;
}

/* Gives whether another look is needed, and sets `refusal` if the attach must fail. */
static bool watch_new_threads(struct perf_events *events, const struct target *target,
                              struct refusal *refusal)
{
    candidates found = find_candidates(events, target);
    bool again = false;
    for (size_t i = 0; i < found.count && !refusal->error; i++) {
        const struct candidate *thread = &found.items[i];
        uint64_t origin = number_map_get(&events->origins, (uint64_t)thread->tid);
        again |= origin == NO_EVENTS || (origin == PRESUMED && thread->rank & RUNNING);
        if (origin != NO_EVENTS && (origin != PRESUMED || !has_run_in_silence(events, thread->tid)))
            continue;
        number_map_set(&events->origins, (uint64_t)thread->tid, OWN);
        struct refusal own = {thread->process->pid,
                              watch_thread(events, &events->fds, &events->attr, thread->tid)};
        if (!own.error)
            continue;
        if (own.error == EMFILE && events->fds.count >= events->cpus.count)
            events->left_out++;
        else if (own.error != ESRCH && (own.error == ENOBUFS || !thread->process->parent))
            *refusal = own;
        else if (own.error != ESRCH && thread->tid == own.pid)
            refusal_warn_of_child(own, SAMPLER_PERF);
    }
    free(found.items);
    return again;
}

/* A thread that starts before its creator has events inherits none, so we look again. */
static struct refusal watch_target(struct perf_events *events, struct target *target)
{
    struct refusal refusal = {0};
    for (int i = 0; i < MAX_LISTINGS && watch_new_threads(events, target, &refusal); i++) {
        if (refusal.error || target->launched)
            break;
        if (i > 0) /* give those in doubt time to show a sample */
            usleep(1000);
        target_refresh(target);
    }
    if (!refusal.error && !events->fds.count)
        refusal = (struct refusal){target->processes.items[0].pid, ESRCH};
    return refusal;
}

static void close_set(event_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        close(set->items[i]);
    free(set->items);
    *set = (event_set){0};
}

static void close_all(struct perf_events *events)
{
    if (events->rings)
        rings_free(events->rings);
    close_set(&events->second);
    close_set(&events->fds);
    number_map_free(&events->origins);
    events->left_out = 0;
}

/* Locked memory is rationed, and shared with the user's other processes, so the only way to learn
 * what we can have is to ask. */
static struct refusal open_largest(struct perf_events *events, struct target *target)
{
    size_t sample = events->attr.sample_stack_user;
    size_t size = sample ? LARGE_RING_BYTES : SMALL_RING_BYTES;
    while (size > SMALL_RING_BYTES && size * events->cpus.count > ALL_RINGS_BYTES)
        size /= 2;
    size_t least = number_max(2 * sample, (size_t)sysconf(_SC_PAGESIZE));
    for (;; size /= 2) {
        close_all(events);
        events->rings = rings_new(events->cpus.count, size);
        events->attr.wakeup_watermark = (uint32_t)(size / 2); /* a wakeup costs the target */
        struct refusal refusal = watch_target(events, target);
        if (refusal.error != ENOBUFS || size / 2 < least)
            return refusal;
    }
}

struct perf_events *perf_events_open(struct target *target, struct perf_event_attr *attr,
                                     struct refusal *refusal)
{
    struct perf_events *events = xcalloc(1, sizeof *events);
    events->cpus = kernel_online_cpus();
    events->attr = *attr;
    events->attr.disabled = events->attr.enable_on_exec = target->launched;
    events->attr.watermark = 1;
    events->attr.read_format = READ_FORMAT_LOST;
    *refusal = open_largest(events, target);
    if (refusal->error) {
        perf_events_close(events);
        return NULL;
    }
    if (events->left_out)
        message_warn("the %zu least busy threads are not sampled, because each thread takes %zu "
                     "open files and the limit is %" PRIu64 "; raise it with ulimit -n",
                     events->left_out, events->cpus.count, descriptors_limit());
    attr->exclude_kernel = attr->exclude_callchain_kernel = events->attr.exclude_kernel;
    return events;
}

struct rings *perf_events_rings(const struct perf_events *events)
{
    return events->rings;
}

static void control(const event_set *set, unsigned long request)
{
    for (size_t i = 0; i < set->count; i++)
        ioctl(set->items[i], request, 0);
}

static uint64_t count_lost(const event_set *set)
{
    uint64_t lost = 0, values[2];
    for (size_t i = 0; i < set->count; i++)
        if (read(set->items[i], values, sizeof values) == sizeof values)
            lost += values[1];
    return lost;
}

bool perf_events_add_second(struct perf_events *events, pid_t tid, bool light)
{
    struct perf_event_attr attr = events->attr;
    attr.disabled = 1;
    attr.enable_on_exec = 0;
    if (light && attr.exclude_kernel) {
        attr.config = PERF_COUNT_SW_DUMMY;
    } else if (light) {
        attr.exclude_user = 1;
        attr.freq = 0;
        attr.sample_period = PERF_LIGHT_PERIODS * (1000000000 / events->attr.sample_freq);
    }
    int error = counts_time(events) ? watch_thread(events, &events->second, &attr, tid) : EINVAL;
    return !error || error == ESRCH;
}

/* The sets overlap for a moment, since a change that is reported twice does less harm than none. */
void perf_events_use_second(struct perf_events *events)
{
    control(&events->second, PERF_EVENT_IOC_ENABLE);
    control(&events->fds, PERF_EVENT_IOC_DISABLE);
    events->using_second = true;
}

void perf_events_close_second(struct perf_events *events)
{
    if (events->using_second)
        control(&events->fds, PERF_EVENT_IOC_ENABLE);
    control(&events->second, PERF_EVENT_IOC_DISABLE);
    events->using_second = false;
    events->lost += count_lost(&events->second);
    close_set(&events->second);
}

bool perf_events_is_light(const struct perf_events *events, const struct record_sample *sample)
{
    return counts_time(events) && sample->period > 2 * (1000000000 / events->attr.sample_freq);
}

uint64_t perf_events_stop(struct perf_events *events)
{
    control(&events->fds, PERF_EVENT_IOC_DISABLE);
    control(&events->second, PERF_EVENT_IOC_DISABLE);
    return events->lost + count_lost(&events->fds) + count_lost(&events->second);
}

void perf_events_close(struct perf_events *events)
{
    close_all(events);
    free(events->cpus.items);
    free(events);
}
