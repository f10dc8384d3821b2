/* Tells when what is known about addresses in V8's heap may have gone stale.
 *
 * Code, bytecode, scripts and the descriptions of functions are old objects, which only a full
 * garbage collection moves or frees. So one count of those collections for each thread is read at
 * each tick, instead of every object that samples meet. */
#ifndef TOOL_RUNTIME_NODE_COLLECTIONS_H
#define TOOL_RUNTIME_NODE_COLLECTIONS_H

#include "base/memory.h"
#include "runtime/node/heap.h"

struct v8_thread {
    pid_t tid;
    uint64_t root;    /* its r13, which points into its isolate */
    uint64_t counter; /* the address of its heap's count; 0 if that was not found */
    uint64_t count, changed_time, read_time, read_tick, searched_tick;
};

/* Zero but for `heap` is the state at the start. It changes the heap's generation. */
struct v8_collections {
    struct v8_heap *heap;
    VEC(struct v8_thread) threads;
    size_t last; /* the thread that was asked for last */
    uint64_t tick;
    struct range doubt; /* the times of samples that may be from before or after a collection */
};

void v8_collections_tick(struct v8_collections *collections);

/* Call it before looking anything up for a frame, with the sample's time, and with r13 if that is
 * V8's and else 0. */
void v8_collections_check(struct v8_collections *collections, pid_t tid, uint64_t time,
                          uint64_t root);

/* A sample was taken during a collection, so objects may move at any moment. */
void v8_collections_running(struct v8_collections *collections, uint64_t time);

void v8_collections_free(struct v8_collections *collections);

#endif
