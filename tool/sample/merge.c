#include "sample/merge.h"

#include "base/number.h"
#include "linux/cpu.h"

enum {
    STOP_NS = 500000 /* for how long around a stop the thread may be in the kernel for its sake */
};

/* Where the thread entered the kernel, or 0. */
static uint64_t user_ip(const struct merge *merge, const struct record_sample *sample)
{
    const uint64_t *after = sample->chain + sample->depth;
    if (merge->has_registers)
        return after[0] == PERF_SAMPLE_REGS_ABI_NONE ? 0 : after[1 + cpu_sample_pc];
    for (uint64_t i = 0; i + 1 < sample->depth; i++)
        if (sample->chain[i] == (uint64_t)PERF_CONTEXT_USER)
            return sample->chain[i + 1];
    return 0;
}

/* The tracer's period includes the time of its stops, so that time has its sample already. */
static bool is_in_stop(const struct merge *merge, const struct record_sample *sample)
{
    uint64_t ip = user_ip(merge, sample), tid = sample->id.tid;
    const struct record_sample *next = merge->next_stop;
    if (next && next->id.tid == tid && next->ip == ip &&
        number_distance(next->id.time, sample->id.time) < STOP_NS)
        return true;
    return number_map_get(&merge->stop_ip, tid) == ip &&
           sample->id.time - number_map_get(&merge->stop_time, tid) < STOP_NS;
}

static bool is_wanted(const struct merge *merge, const struct perf_event_header *record)
{
    if (record->type == PERF_RECORD_MMAP2 && record->misc & PERF_RECORD_MISC_MMAP_DATA)
        return record_may_hold_tables(&((const struct record_mmap *)record)->mapping);
    const struct record_sample *sample = (const void *)record;
    if (record->type != PERF_RECORD_SAMPLE || !number_map_get(&merge->traced, sample->id.tid))
        return true;
    return (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL &&
           !is_in_stop(merge, sample);
}

static void take_from_ring(void *context, const struct perf_event_header *record)
{
    struct merge *merge = context;
    if (record->type == PERF_RECORD_LOST)
        merge->lost += ((const struct record_lost *)record)->count;
    if (is_wanted(merge, record))
        merge->sink.take(merge->sink.context, record);
    merge->delivered = true;
}

/* The sample that a record of the tracer's is, or comes directly before; or NULL. */
static const struct record_sample *sample_of(const struct perf_event_header *record)
{
    if (record->type == RECORD_CAPTURE)
        return (const void *)((const char *)record + record->size);
    return record->type == PERF_RECORD_SAMPLE ? (const void *)record : NULL;
}

static void merge_record(struct merge *merge, struct rings *rings,
                         const struct perf_event_header *record)
{
    struct record_id id = record_id_of(record);
    merge->next_stop = sample_of(record);
    rings_deliver_until(rings, id.time, &(struct record_sink){take_from_ring, merge});
    merge->next_stop = NULL;
    if (record->type == RECORD_HANDOVER) {
        number_map_set(&merge->traced, id.tid, ((const struct record_handover *)record)->to_tracer);
        return;
    }
    if (record->type == PERF_RECORD_SAMPLE) {
        number_map_set(&merge->stop_ip, id.tid, ((const struct record_sample *)record)->ip);
        number_map_set(&merge->stop_time, id.tid, id.time);
    }
    merge->sink.take(merge->sink.context, record);
    merge->delivered = true;
}

void merge_deliver(struct merge *merge, struct rings *rings, struct tracer_thread *tracer)
{
    merge->delivered = false;
    if (rings)
        rings_mark_due(rings);
    const record_queue *queue = tracer ? tracer_thread_take(tracer) : &(record_queue){0};
    if (rings)
        rings_look(rings);
    for (size_t at = 0; at < queue->count;) {
        const struct perf_event_header *record = (const void *)(queue->items + at);
        if (rings)
            merge_record(merge, rings, record);
        else
            merge->sink.take(merge->sink.context, record);
        at += record->size / sizeof *queue->items;
    }
    /* The ptrace sampler dates mappings back, by any amount, so it has no rounds to mark. */
    if (rings)
        rings_deliver_due(rings, &(struct record_sink){take_from_ring, merge});
    if (merge->delivered)
        emit_round(&merge->sink);
}

void merge_free(struct merge *merge)
{
    number_map_free(&merge->traced);
    number_map_free(&merge->stop_ip);
    number_map_free(&merge->stop_time);
}
