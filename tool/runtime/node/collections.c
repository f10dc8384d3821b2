#include "runtime/node/collections.h"

#include <stdlib.h>

#include "base/clock.h"

enum {
    ROOT_BIAS = 128, /* r13 less this is the isolate */
    MOST_THREADS = 256,
    /* Samples come late. One from before a collection can meet a dead object that still looks
     * alive, so for this long afterwards nothing is trusted beyond its tick. */
    SETTLING_TICKS = 2,
    SETTLING_NANOSECONDS = 30 * 1000 * 1000
};

void v8_collections_running(struct v8_collections *collections)
{
    struct v8_heap *heap = collections->heap;
    heap->generation += !heap->just_collected;
    heap->just_collected = true;
    collections->settled_tick = collections->tick + SETTLING_TICKS;
    collections->settled_time = clock_now() + SETTLING_NANOSECONDS;
}

void v8_collections_tick(struct v8_collections *collections)
{
    struct v8_heap *heap = collections->heap;
    collections->tick++;
    if (heap->just_collected) {
        heap->generation++;
        heap->just_collected = collections->tick <= collections->settled_tick ||
                               clock_now() < collections->settled_time;
    }
}

/* A heap proves itself by pointing back at its isolate. */
static uint64_t find_counter(const struct v8_heap *heap, uint64_t root)
{
    uint64_t isolate = root - ROOT_BIAS, start = isolate + heap->layout.isolate_heap, words[32];
    if (!heap->layout.heap_collections || !memory_read(heap->memory, start, words, sizeof words))
        return 0;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (words[i] == isolate)
            return start + heap->layout.heap_collections;
    return 0;
}

static struct v8_thread *find_thread(struct v8_collections *collections, pid_t tid)
{
    for (size_t i = 0, count = collections->threads.count; i < count; i++) {
        size_t at = i ? (collections->last + i) % count : collections->last;
        if (collections->threads.items[at].tid == tid) {
            collections->last = at;
            return &collections->threads.items[at];
        }
    }
    return NULL;
}

static struct v8_thread *add_thread(struct v8_collections *collections, pid_t tid)
{
    if (collections->threads.count == MOST_THREADS)
        collections->threads.count = 0;
    collections->last = collections->threads.count;
    struct v8_thread *thread = vec_push(&collections->threads);
    *thread = (struct v8_thread){.tid = tid, .read_tick = UINT64_MAX, .searched_tick = UINT64_MAX};
    return thread;
}

/* A new isolate may lie where one that has ended lay. With none found, each tick starts afresh. */
static void find_isolate(struct v8_collections *collections, struct v8_thread *thread,
                         uint64_t root)
{
    uint64_t counter = find_counter(collections->heap, root);
    thread->searched_tick = collections->tick;
    if (counter) {
        thread->root = root;
        thread->counter = counter;
        thread->count = memory_number(collections->heap->memory, counter, 4);
    }
    if (counter || !thread->counter)
        collections->heap->generation++;
}

void v8_collections_check(struct v8_collections *collections, pid_t tid, uint64_t root)
{
    struct v8_thread *thread = find_thread(collections, tid);
    if (!thread && !root)
        return;
    if (!thread)
        thread = add_thread(collections, tid);
    if (root && root != thread->root && thread->searched_tick != collections->tick)
        find_isolate(collections, thread, root);
    if (!thread->counter || thread->read_tick == collections->tick)
        return;
    uint64_t count = memory_number(collections->heap->memory, thread->counter, 4);
    if (count != thread->count)
        v8_collections_running(collections);
    thread->count = count;
    thread->read_tick = collections->tick;
}

void v8_collections_free(struct v8_collections *collections)
{
    free(collections->threads.items);
}
