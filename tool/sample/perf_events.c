/* Sampling through perf_event_open. An event that children inherit must be bound to one CPU, so
 * there is one for each thread and CPU, and those of a CPU share a ring. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/message.h"
#include "linux/proc.h"
#include "sample/backend.h"

enum {
    RING_BYTES = 512 << 10, /* what any user may lock for each CPU, by default */
    DWARF_RING_BYTES = 4 << 20,
    READ_FORMAT_LOST = 1 << 4 /* since Linux 6.0 */
};

struct ring {
    int fd;                            /* its first event, or -1 */
    struct perf_event_mmap_page *page; /* the data follow this page */
    size_t size;
    uint64_t tail, due, head, time; /* for drain_rings */
};

struct perf_sampler {
    struct sampler_options options;
    struct perf_event_attr attr;
    struct ring *rings;
    struct pollfd *waits; /* one for each ring, and the process's end */
    size_t cpus, page_size;
    VEC(int) events;
    bool introduced;
    uint64_t lost;
    uint64_t joined[65536 / 8]; /* a record that wraps round the ring's end */
};

static void limit_frequency(struct perf_event_attr *attr)
{
    FILE *setting = fopen("/proc/sys/kernel/perf_event_max_sample_rate", "re");
    if (!setting)
        return;
    char text[32];
    unsigned long most = fgets(text, sizeof text, setting) ? strtoul(text, NULL, 10) : 0;
    fclose(setting);
    if (most && attr->sample_freq > most) {
        message_warn("sampling at %lu Hz, which is kernel.perf_event_max_sample_rate", most);
        attr->sample_freq = most;
    }
}

/* Asks for less until the kernel agrees. Newer ones refuse an ordinary user any call chain unless
 * its kernel part is excluded as well. */
static int open_event(struct perf_event_attr *attr, pid_t tid, size_t cpu)
{
    for (;;) {
        int fd = (int)syscall(SYS_perf_event_open, attr, tid, (int)cpu, -1, PERF_FLAG_FD_CLOEXEC);
        if (fd >= 0)
            return fd;
        bool forbidden = errno == EACCES || errno == EPERM;
        bool kernel_only =
            attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES;
        if (forbidden && !attr->exclude_kernel && !kernel_only)
            attr->exclude_kernel = attr->exclude_callchain_kernel = 1;
        else if (errno == EINVAL && attr->read_format)
            attr->read_format = 0;
        else
            return -1;
    }
}

static bool map_ring(struct perf_sampler *sampler, struct ring *ring, int fd, size_t size)
{
    void *memory = mmap(NULL, sampler->page_size + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return false;
    *ring = (struct ring){.fd = fd, .page = memory, .size = size};
    return true;
}

/* Gives 0 or an errno, which is ENOBUFS if a ring of this size cannot be had. */
static int watch_thread(struct perf_sampler *sampler, pid_t tid, size_t ring_size)
{
    int refusal = 0;
    size_t before = sampler->events.count;
    for (size_t cpu = 0; cpu < sampler->cpus; cpu++) {
        int fd = open_event(&sampler->attr, tid, cpu);
        if (fd < 0) {
            refusal = errno;
            if (errno == ENODEV || errno == ENOENT) /* offline, or a core without the event */
                continue;
            return refusal;
        }
        *vec_push(&sampler->events) = fd;
        struct ring *ring = &sampler->rings[cpu];
        if (!ring->page && !map_ring(sampler, ring, fd, ring_size))
            return ENOBUFS;
        if (ring->fd != fd && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0)
            return errno;
    }
    return sampler->events.count > before ? 0 : refusal;
}

static int watch_process(struct perf_sampler *sampler, size_t ring_size)
{
    sampler->attr.wakeup_watermark = (uint32_t)(ring_size / 2); /* a wakeup costs the target */
    proc_ids threads = proc_threads(sampler->options.pid);
    int error = 0;
    for (size_t i = 0; i < threads.count && (!error || error == ESRCH); i++)
        error = watch_thread(sampler, threads.items[i], ring_size);
    free(threads.items);
    if (!error || error == ESRCH)
        return sampler->events.count ? 0 : ESRCH;
    return error;
}

static void close_events(struct perf_sampler *sampler)
{
    for (size_t cpu = 0; cpu < sampler->cpus; cpu++) {
        struct ring *ring = &sampler->rings[cpu];
        if (ring->page)
            munmap(ring->page, sampler->page_size + ring->size);
        *ring = (struct ring){.fd = -1};
    }
    while (sampler->events.count)
        close(sampler->events.items[--sampler->events.count]);
}

static void free_sampler(struct perf_sampler *sampler)
{
    close_events(sampler);
    free(sampler->events.items);
    free(sampler->rings);
    free(sampler->waits);
    free(sampler);
}

static void *perf_open(const struct sampler_options *options, struct perf_event_attr *attr)
{
    struct perf_sampler *sampler = xcalloc(1, sizeof *sampler);
    sampler->options = *options;
    sampler->cpus = (size_t)sysconf(_SC_NPROCESSORS_CONF);
    sampler->page_size = (size_t)sysconf(_SC_PAGESIZE);
    sampler->rings = xcalloc(sampler->cpus, sizeof *sampler->rings);
    sampler->waits = xcalloc(sampler->cpus + 1, sizeof *sampler->waits);
    limit_frequency(attr);
    sampler->attr = *attr;
    sampler->attr.disabled = sampler->attr.enable_on_exec = options->from_exec;
    sampler->attr.watermark = 1;
    sampler->attr.read_format = READ_FORMAT_LOST;

    /* Locked memory is rationed, and all CPUs need a share. */
    int error = ENOBUFS;
    size_t size = options->stack_bytes ? DWARF_RING_BYTES : RING_BYTES;
    for (; error == ENOBUFS && size >= sampler->page_size && size > options->stack_bytes;
         size /= 2) {
        close_events(sampler);
        error = watch_process(sampler, size);
    }
    if (error) {
        free_sampler(sampler);
        errno = error;
        return NULL;
    }
    for (size_t cpu = 0; cpu < sampler->cpus; cpu++)
        sampler->waits[cpu] = (struct pollfd){sampler->rings[cpu].fd, POLLIN, 0};
    attr->exclude_kernel = attr->exclude_callchain_kernel = sampler->attr.exclude_kernel;
    return sampler;
}

static void perf_wait(void *state, int end_fd, int timeout_ms)
{
    struct perf_sampler *sampler = state;
    if (!sampler->introduced && !sampler->options.from_exec)
        return; /* the process may not be there to describe for long */
    sampler->waits[sampler->cpus] = (struct pollfd){end_fd, POLLIN, 0};
    if (poll(sampler->waits, sampler->cpus + 1, timeout_ms) <= 0)
        return;
    /* An event whose thread has exited would end every wait at once. Its ring still fills. */
    for (size_t cpu = 0; cpu < sampler->cpus; cpu++)
        if (sampler->waits[cpu].revents & (POLLHUP | POLLERR))
            sampler->waits[cpu].fd = -1;
}

/* The kernel reports only changes. */
static void describe_process(pid_t pid, bool tables, const struct record_sink *sink)
{
    proc_ids threads = proc_threads(pid);
    proc_mappings mappings = {0};
    for (size_t i = 0; i < threads.count; i++) {
        pid_t tid = threads.items[i];
        struct record_id id = {(uint32_t)pid, (uint32_t)tid, 0};
        struct proc_stat stat;
        if (!proc_stat(tid, &stat))
            continue;
        if (tid != pid)
            emit_task(sink, PERF_RECORD_FORK, id, id.pid);
        emit_comm(sink, id, stat.name, false);
        if (!mappings.count) /* a first thread that has exited shows none */
            mappings = proc_read_mappings(tid, tables);
    }
    struct record_id id = {(uint32_t)pid, (uint32_t)pid, 0};
    for (size_t i = 0; i < mappings.count; i++)
        emit_mmap(sink, id, &mappings.items[i].range, mappings.items[i].path);
    proc_free_mappings(&mappings);
    free(threads.items);
}

static bool is_wanted(const struct perf_event_header *record)
{
    if (record->type != PERF_RECORD_MMAP2 || !(record->misc & PERF_RECORD_MISC_MMAP_DATA))
        return true;
    return record_may_hold_tables(&((const struct record_mmap *)record)->mapping);
}

static const void *ring_at(const struct perf_sampler *sampler, const struct ring *ring,
                           uint64_t position)
{
    return (const char *)ring->page + sampler->page_size + (position & (ring->size - 1));
}

/* Notes the time of the ring's oldest record, or UINT64_MAX if it is empty. */
static void peek_time(const struct perf_sampler *sampler, struct ring *ring)
{
    ring->time = UINT64_MAX;
    if (ring->tail == ring->head)
        return;
    const struct perf_event_header *record = ring_at(sampler, ring, ring->tail);
    size_t offset = record->type == PERF_RECORD_SAMPLE ? offsetof(struct record_sample, id.time)
                                                       : record->size - sizeof ring->time;
    ring->time = *(const uint64_t *)ring_at(sampler, ring, ring->tail + offset);
}

/* The sink reads the record in the ring, unless it wraps round the end. */
static void deliver_oldest(struct perf_sampler *sampler, struct ring *ring,
                           const struct record_sink *sink)
{
    const struct perf_event_header *record = ring_at(sampler, ring, ring->tail);
    size_t before_end = ring->size - (ring->tail & (ring->size - 1));
    if (record->size > before_end) {
        memcpy(sampler->joined, record, before_end);
        memcpy((char *)sampler->joined + before_end, ring_at(sampler, ring, 0),
               record->size - before_end);
        record = (const void *)sampler->joined;
    }
    if (record->type == PERF_RECORD_LOST)
        sampler->lost += ((const struct record_lost *)record)->count;
    if (is_wanted(record))
        sink->take(sink->context, record);
    ring->tail += record->size;
    __atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
    peek_time(sampler, ring);
}

static uint64_t read_head(const struct ring *ring)
{
    return ring->page ? __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) : 0;
}

/* Merges the rings by time. All that a first look finds is delivered. A second look also finds
 * whatever led to those records on another CPU, such as the mapping that a sample is in. */
static bool drain_rings(struct perf_sampler *sampler, const struct record_sink *sink)
{
    struct ring *rings = sampler->rings;
    for (size_t cpu = 0; cpu < sampler->cpus; cpu++)
        rings[cpu].due = read_head(&rings[cpu]);
    for (size_t cpu = 0; cpu < sampler->cpus; cpu++) {
        rings[cpu].head = read_head(&rings[cpu]);
        peek_time(sampler, &rings[cpu]);
    }
    for (bool any = false;; any = true) {
        struct ring *oldest = rings;
        bool due = false;
        for (size_t cpu = 0; cpu < sampler->cpus; cpu++) {
            due |= rings[cpu].tail < rings[cpu].due;
            if (rings[cpu].time < oldest->time)
                oldest = &rings[cpu];
        }
        if (!due)
            return any;
        deliver_oldest(sampler, oldest, sink);
    }
}

static void perf_drain(void *state, const struct record_sink *sink)
{
    struct perf_sampler *sampler = state;
    if (!sampler->introduced) {
        sampler->introduced = true;
        if (!sampler->attr.exclude_kernel)
            emit_kernel(sink);
        if (!sampler->options.from_exec)
            describe_process(sampler->options.pid, sampler->attr.mmap_data, sink);
    }
    if (drain_rings(sampler, sink))
        emit_round(sink);
}

/* A loss is announced with the ring's next record, so one at the very end never is. */
static void report_last_losses(struct perf_sampler *sampler, const struct record_sink *sink)
{
    uint64_t lost = 0;
    for (size_t i = 0; i < sampler->events.count; i++) {
        uint64_t values[2];
        if (read(sampler->events.items[i], values, sizeof values) == sizeof values)
            lost += values[1];
    }
    uint32_t pid = (uint32_t)sampler->options.pid;
    if (lost > sampler->lost)
        emit_lost(sink, (struct record_id){pid, pid, clock_now()}, lost - sampler->lost);
}

static void perf_close(void *state, const struct record_sink *sink)
{
    struct perf_sampler *sampler = state;
    for (size_t i = 0; i < sampler->events.count; i++)
        ioctl(sampler->events.items[i], PERF_EVENT_IOC_DISABLE, 0);
    perf_drain(sampler, sink);
    report_last_losses(sampler, sink);
    free_sampler(sampler);
}

const struct backend perf_backend = {perf_open, perf_wait, perf_drain, perf_close};
