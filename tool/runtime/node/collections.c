#include "runtime/node/collections.h"

#include <stdlib.h>

#include "base/clock.h"

enum {
    ROOT_BIAS = 128, /* r13 less this is the isolate */
    MOST_THREADS = 256
};

/* A collection began after `time`, and may still be running. */
static void doubt_since(struct v8_collections *collections, uint64_t time)
{
    if (!collections->doubt.end || time < collections->doubt.start)
        collections->doubt.start = time;
    collections->doubt.end = clock_now();
}

/* A sample from before a collection can meet a dead object that still looks alive, so while there
 * is doubt nothing is trusted beyond its tick. */
static void advance(struct v8_collections *collections, uint64_t time)
{
    struct v8_heap *heap = collections->heap;
    if (!collections->doubt.end || time < collections->doubt.start)
        return;
    bool is_over = time > collections->doubt.end;
    heap->generation += is_over || !heap->just_collected;
    heap->just_collected = !is_over;
    if (is_over)
        collections->doubt.end = 0;
}

void v8_collections_running(struct v8_collections *collections, uint64_t time)
{
    doubt_since(collections, time);
    advance(collections, time);
}

void v8_collections_tick(struct v8_collections *collections)
{
    collections->tick++;
    collections->heap->generation += collections->heap->just_collected;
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
        thread->read_time = clock_now();
        thread->count = memory_number(collections->heap->memory, counter, 4);
    }
    if (counter || !thread->counter)
        collections->heap->generation++;
}

static void read_count(struct v8_collections *collections, struct v8_thread *thread)
{
    uint64_t now = clock_now();
    uint64_t count = memory_number(collections->heap->memory, thread->counter, 4);
    if (count != thread->count) {
        doubt_since(collections, thread->read_time);
        thread->changed_time = collections->doubt.end;
    }
    thread->count = count;
    thread->read_time = now;
    thread->read_tick = collections->tick;
}

void v8_collections_check(struct v8_collections *collections, pid_t tid, uint64_t time,
                          uint64_t root)
{
    struct v8_thread *thread = find_thread(collections, tid);
    if (!thread && root)
        thread = add_thread(collections, tid);
    if (root && root != thread->root && thread->searched_tick != collections->tick)
        find_isolate(collections, thread, root);
    if (thread && thread->counter && thread->read_tick != collections->tick)
        read_count(collections, thread);
    advance(collections, time);
    collections->heap->counter = thread ? thread->counter : 0;
    collections->heap->count = thread && time > thread->changed_time ? thread->count : UINT64_MAX;
}

void v8_collections_free(struct v8_collections *collections)
{
    free(collections->threads.items);
}
