#include "sample/merge.h"

#include <stdlib.h>
#include <string.h>

static void pass_on(struct merge *merge, const struct perf_event_header *record)
{
    merge->sink.take(merge->sink.context, record);
    merge->delivered = true;
}

/* A light event's sample stands for several. Readers count samples, so it is repeated. */
static void take_sample(struct merge *merge, const struct record_sample *sample)
{
    unsigned count = handover_count(merge->handover, sample, merge->next_stop);
    if (count == 1)
        pass_on(merge, &sample->header);
    if (count <= 1)
        return;
    struct record_sample *copy = memcpy(xmalloc(sample->header.size), sample, sample->header.size);
    copy->period /= count;
    while (count--)
        pass_on(merge, &copy->header);
    free(copy);
}

static void take_from_ring(void *context, const struct perf_event_header *record)
{
    struct merge *merge = context;
    if (record->type == PERF_RECORD_SAMPLE) {
        take_sample(merge, (const struct record_sample *)record);
        return;
    }
    if (record->type == PERF_RECORD_MMAP2 && record->misc & PERF_RECORD_MISC_MMAP_DATA &&
        !mapping_may_hold_tables(&((const struct record_mmap *)record)->mapping))
        return;
    if (record->type == PERF_RECORD_LOST)
        merge->lost += ((const struct record_lost *)record)->count;
    handover_note(merge->handover, record);
    pass_on(merge, record);
}

struct record_sink merge_sink(struct merge *merge)
{
    return (struct record_sink){take_from_ring, merge};
}

/* The sample that a record of the tracer's is, or comes directly before; or NULL. */
static const struct record_sample *sample_of(const struct perf_event_header *record)
{
    if (record->type == RECORD_CAPTURE)
        return (const void *)((const char *)record + record->size);
    return record->type == PERF_RECORD_SAMPLE ? (const void *)record : NULL;
}

static void take_from_tracer(struct merge *merge, const struct perf_event_header *record)
{
    if (merge->rings) {
        struct record_sink sink = merge_sink(merge);
        merge->next_stop = sample_of(record);
        rings_deliver_until(merge->rings, record_id_of(record).time, &sink);
        merge->next_stop = NULL;
        handover_note(merge->handover, record);
    }
    if (record->type != RECORD_HANDOVER)
        pass_on(merge, record);
}

void merge_deliver(struct merge *merge, struct tracer_thread *tracer)
{
    struct rings *rings = merge->rings;
    if (rings)
        rings_mark_due(rings);
    const record_queue *queue = tracer ? tracer_thread_take(tracer) : &(record_queue){0};
    if (rings)
        rings_look(rings);
    for (size_t at = 0; at < queue->count;) {
        const struct perf_event_header *record = (const void *)(queue->items + at);
        take_from_tracer(merge, record);
        at += record->size / sizeof *queue->items;
    }
    if (!rings) /* the ptrace sampler dates mappings back, so it has no rounds to mark */
        return;
    struct record_sink sink = merge_sink(merge);
    rings_deliver_due(rings, &sink);
    if (merge->delivered)
        emit_round(&merge->sink);
    merge->delivered = false;
}
