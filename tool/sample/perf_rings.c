#include "sample/perf_rings.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"

struct ring {
    size_t cpu;
    int event;
    bool hung_up; /* its event's threads have exited, so poll would never wait; it still fills */
    struct perf_event_mmap_page *page; /* the data follow this page */
    uint64_t tail, due, head;          /* positions, which never wrap */
    uint64_t time;                     /* of the record at `tail`, or UINT64_MAX */
};

struct rings {
    VEC(struct ring) all;
    struct pollfd *waits;
    size_t size, page_size;
    uint64_t joined[65536 / 8]; /* a record that wraps round a ring's end */
};

struct rings *rings_new(size_t cpus, size_t size)
{
    struct rings *rings = xcalloc(1, sizeof *rings);
    rings->waits = xcalloc(cpus + 1, sizeof *rings->waits);
    rings->size = size;
    rings->page_size = (size_t)sysconf(_SC_PAGESIZE);
    return rings;
}

void rings_free(struct rings *rings)
{
    for (size_t i = 0; i < rings->all.count; i++)
        munmap(rings->all.items[i].page, rings->page_size + rings->size);
    free(rings->all.items);
    free(rings->waits);
    free(rings);
}

int rings_connect(struct rings *rings, size_t cpu, int event)
{
    for (size_t i = 0; i < rings->all.count; i++)
        if (rings->all.items[i].cpu == cpu)
            return ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, rings->all.items[i].event) ? errno : 0;
    void *page =
        mmap(NULL, rings->page_size + rings->size, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
    if (page == MAP_FAILED)
        return errno == ENODEV ? ESRCH : ENOBUFS; /* the first means that the thread has exited */
    *vec_push(&rings->all) = (struct ring){.cpu = cpu, .event = event, .page = page};
    return 0;
}

void rings_wait(struct rings *rings, int end_fd, int timeout_ms)
{
    struct ring *all = rings->all.items;
    size_t count = rings->all.count;
    for (size_t i = 0; i < count; i++)
        rings->waits[i] = (struct pollfd){all[i].hung_up ? -1 : all[i].event, POLLIN, 0};
    rings->waits[count] = (struct pollfd){end_fd, POLLIN, 0};
    poll(rings->waits, count + 1, timeout_ms);
    for (size_t i = 0; i < count; i++)
        all[i].hung_up |= (rings->waits[i].revents & (POLLHUP | POLLERR)) != 0;
}

static const void *data_at(const struct rings *rings, const struct ring *ring, uint64_t position)
{
    return (const char *)ring->page + rings->page_size + (position & (rings->size - 1));
}

/* A record is read where it lies, unless it wraps round the end. */
static const struct perf_event_header *record_at(struct rings *rings, const struct ring *ring,
                                                 uint64_t position)
{
    const struct perf_event_header *record = data_at(rings, ring, position);
    size_t before_end = rings->size - (position & (rings->size - 1));
    if (record->size <= before_end)
        return record;
    memcpy(rings->joined, record, before_end);
    memcpy((char *)rings->joined + before_end, data_at(rings, ring, 0), record->size - before_end);
    return (const void *)rings->joined;
}

static uint64_t oldest_time(const struct rings *rings, const struct ring *ring)
{
    if (ring->tail == ring->head)
        return UINT64_MAX;
    const struct perf_event_header *record = data_at(rings, ring, ring->tail);
    size_t offset = record->type == PERF_RECORD_SAMPLE ? offsetof(struct record_sample, id.time)
                                                       : record->size - sizeof ring->time;
    return *(const uint64_t *)data_at(rings, ring, ring->tail + offset);
}

static uint64_t read_head(const struct ring *ring)
{
    return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

void rings_mark_due(struct rings *rings)
{
    for (size_t i = 0; i < rings->all.count; i++)
        rings->all.items[i].due = read_head(&rings->all.items[i]);
}

void rings_look(struct rings *rings)
{
    for (size_t i = 0; i < rings->all.count; i++) {
        struct ring *ring = &rings->all.items[i];
        ring->head = read_head(ring);
        ring->time = oldest_time(rings, ring);
    }
}

static struct ring *oldest_ring(const struct rings *rings)
{
    struct ring *oldest = rings->all.items;
    for (size_t i = 1; i < rings->all.count; i++)
        if (rings->all.items[i].time < oldest->time)
            oldest = &rings->all.items[i];
    return oldest;
}

static void deliver(struct rings *rings, struct ring *ring, const struct record_sink *sink)
{
    const struct perf_event_header *record = record_at(rings, ring, ring->tail);
    sink->take(sink->context, record);
    ring->tail += record->size;
    __atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
    ring->time = oldest_time(rings, ring);
}

void rings_deliver_until(struct rings *rings, uint64_t time, const struct record_sink *sink)
{
    for (struct ring *ring; (ring = oldest_ring(rings))->time < time;)
        deliver(rings, ring, sink);
}

void rings_deliver_due(struct rings *rings, const struct record_sink *sink)
{
    for (size_t i = 0; i < rings->all.count; i++)
        while (rings->all.items[i].tail < rings->all.items[i].due)
            deliver(rings, oldest_ring(rings), sink);
}

void rings_preview(struct rings *rings, const struct record_sink *sink)
{
    for (size_t i = 0; i < rings->all.count; i++) {
        const struct ring *ring = &rings->all.items[i];
        for (uint64_t at = ring->tail, head = read_head(ring); at < head;) {
            const struct perf_event_header *record = record_at(rings, ring, at);
            sink->take(sink->context, record);
            at += record->size;
        }
    }
}
