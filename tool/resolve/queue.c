#include "resolve/queue.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"

enum {
    WORD = sizeof(uint64_t)
};

static void add_words(struct queue *queue, const void *bytes, size_t size)
{
    size_t count = (size + WORD - 1) / WORD;
    vec_reserve(&queue->words, count);
    if (size)
        memcpy(queue->words.items + queue->words.count, bytes, size);
    queue->words.count += count;
}

static uint32_t add_chain(struct queue *queue, const struct chain *chain, const void *words,
                          size_t size)
{
    struct chain *added = vec_push(&queue->chains);
    *added = *chain;
    added->words = queue->words.count;
    added->thread = UINT32_MAX;
    added->validity.generation = 0;
    add_words(queue, words, size);
    return (uint32_t)queue->chains.count - 1;
}

static uint32_t share_chain(struct queue *queue, const struct chain *chain, const void *callers)
{
    size_t size = chain->length * WORD;
    uint64_t hash = hash_word((uint64_t)chain->pid << 32 | chain->tid, chain->event);
    hash = hash_bytes(hash, callers, size);
    struct index_probe probe = index_probe(&queue->chain_index, hash);
    uint32_t id = 0;
    while (index_next(&probe, &id)) {
        const struct chain *known = &queue->chains.items[id];
        if (known->tid == chain->tid && known->pid == chain->pid && known->event == chain->event &&
            known->context == chain->context && known->length == chain->length &&
            memcmp(queue->words.items + known->words, callers, size) == 0)
            return id;
    }
    id = add_chain(queue, chain, callers, size);
    index_add(&queue->chain_index, hash, id);
    return id;
}

/* How many words at the start of the chain only repeat the sample's own context and address. */
static size_t repeated_words(const struct perfdata_sample *sample)
{
    uint64_t first[2] = {0};
    if (sample->chain_length == 0)
        return 0;
    memcpy(first, sample->chain, WORD);
    if (first[0] == sample->context)
        return sample->chain_length < COUNT_OF(first) ? 1 : 2;
    return first[0] == sample->ip;
}

void queue_sample(struct queue *queue, const struct perfdata_sample *sample)
{
    size_t skipped = repeated_words(sample);
    const char *callers = sample->chain_length ? (const char *)sample->chain + skipped * WORD : "";
    struct chain chain = {.pid = sample->pid,
                          .tid = sample->tid,
                          .event = sample->event,
                          .length = (uint32_t)(sample->chain_length - skipped),
                          .context = sample->context,
                          .abi = (uint8_t)sample->abi};
    uint32_t id;
    if (chain.abi) {
        chain.register_count = (uint8_t)sample->register_count;
        chain.stack_size = (uint32_t)sample->stack_size;
        id = add_chain(queue, &chain, callers, chain.length * WORD);
        add_words(queue, sample->registers, sample->register_count * WORD);
        add_words(queue, sample->stack, sample->stack_size);
    } else {
        id = share_chain(queue, &chain, callers);
    }
    *vec_push(&queue->samples) = (struct queued_sample){
        .time = sample->time, .weight = sample->period, .ip = sample->ip, .chain = id};
}

void queue_change(struct queue *queue, const struct perfdata_change *change)
{
    struct queued_change queued = {.change = *change, .arrival = queue->changes.count};
    *vec_push(&queue->changes) = queued;
}

size_t queue_bytes(const struct queue *queue)
{
    return queue->words.count * WORD + queue->chains.count * sizeof(struct chain);
}

static size_t first_later_than(const struct queued_sample *samples, size_t count, uint64_t time)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (samples[middle].time <= time)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static int compare_samples(const void *left, const void *right)
{
    const struct queued_sample *a = left, *b = right;
    return a->time != b->time ? number_compare(a->time, b->time)
                              : number_compare(a->arrival, b->arrival);
}

static int compare_changes(const void *left, const void *right)
{
    const struct queued_change *a = left, *b = right;
    if (a->change.time != b->change.time)
        return a->change.time < b->change.time ? -1 : 1;
    return a->arrival < b->arrival ? -1 : 1;
}

static void move_sample(struct queue *to, const struct queue *from, struct queued_sample sample)
{
    const struct chain *chain = &from->chains.items[sample.chain];
    const uint64_t *words = from->words.items + chain->words;
    size_t size = (chain->length + chain->register_count) * WORD + chain->stack_size;
    sample.chain = chain->abi ? add_chain(to, chain, words, size) : share_chain(to, chain, words);
    *vec_push(&to->samples) = sample;
}

struct queue queue_sort_and_split(struct queue *queue, uint64_t time)
{
    for (uint32_t i = 0; i < queue->samples.count; i++)
        queue->samples.items[i].arrival = i;
    if (queue->samples.count)
        qsort(queue->samples.items, queue->samples.count, sizeof *queue->samples.items,
              compare_samples);
    if (queue->changes.count)
        qsort(queue->changes.items, queue->changes.count, sizeof *queue->changes.items,
              compare_changes);

    struct queue later = {0};
    size_t kept = first_later_than(queue->samples.items, queue->samples.count, time);
    for (size_t i = kept; i < queue->samples.count; i++)
        move_sample(&later, queue, queue->samples.items[i]);
    queue->samples.count = kept;
    for (size_t i = 0; i < queue->changes.count; i++)
        if (queue->changes.items[i].change.time > time)
            queue_change(&later, &queue->changes.items[i].change);
    queue->changes.count -= later.changes.count;
    return later;
}

void queue_free(struct queue *queue)
{
    free(queue->samples.items);
    free(queue->changes.items);
    free(queue->chains.items);
    free(queue->words.items);
    index_free(&queue->chain_index);
    *queue = (struct queue){0};
}
