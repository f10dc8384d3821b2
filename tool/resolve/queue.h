/* Records that wait to be put in order of time. Samples with the same callers share one chain, so
 * that it is stored and resolved only once. */
#ifndef TOOL_RESOLVE_QUEUE_H
#define TOOL_RESOLVE_QUEUE_H

#include "base/index.h"
#include "perfdata/reader.h"
#include "resolve/validity.h"

/* A call chain with its thread and event: all of a sample but its time, weight and address. */
struct chain {
    uint32_t pid, tid, event;
    uint32_t length; /* of the callers, with their context markers */
    uint64_t context;
    size_t words; /* where they are; user registers and stack follow them */
    uint32_t stack_size;
    uint8_t abi, register_count;

    uint32_t thread; /* these cache what the chain was last resolved to */
    uint32_t stack;
    uint8_t end; /* an enum unwind_end */
    struct validity validity;
};

struct queued_sample {
    uint64_t time, weight, ip;
    uint32_t chain;
    union {
        uint32_t arrival; /* while the queue is sorted */
        uint32_t thread;  /* set by processes_follow */
    };
};

struct queued_change {
    struct perfdata_change change;
    size_t arrival;
    uint32_t process; /* set by processes_follow */
};

/* Zero is empty. */
struct queue {
    VEC(struct queued_sample) samples;
    VEC(struct queued_change) changes;
    VEC(struct chain) chains;
    VEC(uint64_t) words;
    struct index chain_index;
};

void queue_sample(struct queue *queue, const struct perfdata_sample *sample);
void queue_change(struct queue *queue, const struct perfdata_change *change);

/* The memory that chains take. */
size_t queue_bytes(const struct queue *queue);

/* Sorts by time, and moves whatever is later than `time` to a new queue. */
struct queue queue_sort_and_split(struct queue *queue, uint64_t time);

void queue_free(struct queue *queue);

#endif
