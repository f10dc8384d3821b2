#include "model/profile_merge.h"

#include <stdlib.h>

#include "model/code.h"

struct adding {
    struct profile_merge *merge;
    struct profile *sum;
    const struct profile *part;
    bool borrows_code;
};

static const char *copy_text(const struct adding *adding, const char *text)
{
    return text ? intern(&adding->sum->strings, text) : NULL;
}

/* Gives the index that a hash has, or else gives it `count`. */
static uint32_t find_or_take(struct number_map *map, uint64_t hash, size_t count)
{
    uint64_t known = number_map_get(map, hash);
    if (!known)
        number_map_set(map, hash, count + 1);
    return (uint32_t)(known ? known - 1 : count);
}

static uint32_t add_event(const struct adding *adding, struct profile_event event)
{
    struct profile *sum = adding->sum;
    event.name = copy_text(adding, event.name);
    uint32_t id = 0;
    while (id < sum->events.count && id + 1 < PROFILE_MAX_EVENTS &&
           sum->events.items[id].name != event.name)
        id++;
    if (id == sum->events.count)
        *vec_push(&sum->events) = event;
    else
        sum->events.items[id].samples += event.samples;
    return id;
}

static uint32_t add_process(const struct adding *adding, const struct profile_process *process)
{
    struct profile *sum = adding->sum;
    const char *name = copy_text(adding, process->name);
    uint32_t id = find_or_take(&adding->merge->processes, hash_word(process->pid, (uintptr_t)name),
                               sum->processes.count);
    if (id == sum->processes.count)
        *vec_push(&sum->processes) = (struct profile_process){
            .pid = process->pid, .parent = PROFILE_NONE, .name = name, .runtime = process->runtime};
    sum->processes.items[id].is_read |= process->is_read;
    return id;
}

static uint32_t add_thread(const struct adding *adding, struct profile_thread thread)
{
    struct profile *sum = adding->sum;
    thread.process = add_process(adding, &adding->part->processes.items[thread.process]);
    thread.name = copy_text(adding, thread.name);
    uint64_t hash = hash_word(hash_word(thread.process, thread.tid), (uintptr_t)thread.name);
    uint32_t id = find_or_take(&adding->merge->threads, hash, sum->threads.count);
    if (id == sum->threads.count)
        *vec_push(&sum->threads) = thread;
    return id;
}

static uint32_t add_symbol(const struct adding *adding, struct profile_symbol symbol)
{
    struct profile_function function = adding->part->functions.items[symbol.function];
    function.name = copy_text(adding, function.name);
    function.file = copy_text(adding, function.file);
    function.module = copy_text(adding, function.module);
    symbol.name = copy_text(adding, symbol.name);
    symbol.function = profile_add_function(adding->sum, &function);
    symbol.tier =
        profile_add_tier(adding->sum, copy_text(adding, adding->part->tiers.items[symbol.tier]));
    return profile_add_symbol(adding->sum, &symbol);
}

static uint32_t add_frame(struct adding *adding, const struct profile_frame *old)
{
    struct profile *sum = adding->sum;
    size_t known_functions = sum->functions.count;
    struct profile_frame frame = {
        .symbol = add_symbol(adding, adding->part->symbols.items[old->symbol]),
        .process = add_process(adding, &adding->part->processes.items[old->process]),
        .file = copy_text(adding, old->file),
        .line = old->line,
        .inlined = old->inlined,
        .cause = old->cause};
    if (sum->functions.count > known_functions && !sum->functions.items[known_functions].file &&
        old->code && old->code->flags & CODE_HAS_LINES) {
        frame.code = old->code;
        adding->borrows_code = true;
    }
    uint64_t hash = hash_word(hash_word(frame.symbol, (uintptr_t)frame.file),
                              (uint64_t)frame.line << 1 | frame.inlined);
    uint32_t id = find_or_take(&adding->merge->frames, hash, sum->frames.count);
    if (id == sum->frames.count)
        *vec_push(&sum->frames) = frame;
    return id;
}

/* Gives each used stack's index in the sum. The caller frees them. */
static uint32_t *add_stacks(struct adding *adding)
{
    const struct profile *part = adding->part;
    bool *used = profile_used_stacks(part);
    uint32_t *frames = xcalloc(part->frames.count, sizeof *frames); /* the index, plus one */
    uint32_t *stacks = xcalloc(part->stacks.count, sizeof *stacks);
    for (size_t i = 0; i < part->stacks.count; i++) {
        struct profile_stack stack = part->stacks.items[i];
        if (!used[i])
            continue;
        if (!frames[stack.frame])
            frames[stack.frame] = add_frame(adding, &part->frames.items[stack.frame]) + 1;
        uint32_t caller = stack.caller == PROFILE_NONE ? PROFILE_NONE : stacks[stack.caller];
        stacks[i] = profile_add_stack(adding->sum, caller, frames[stack.frame] - 1);
    }
    free(frames);
    free(used);
    return stacks;
}

bool profile_merge_add(struct profile_merge *merge, const struct profile *part)
{
    struct profile *sum = &merge->profile;
    struct adding adding = {merge, sum, part, false};
    uint32_t events[PROFILE_MAX_EVENTS] = {0};
    for (size_t i = 0; i < part->events.count && i < PROFILE_MAX_EVENTS; i++)
        events[i] = add_event(&adding, part->events.items[i]);
    uint32_t *stacks = add_stacks(&adding);
    uint32_t *threads = xcalloc(part->threads.count, sizeof *threads); /* the index, plus one */
    for (size_t i = 0; i < part->samples.count; i++) {
        struct profile_sample sample = part->samples.items[i];
        if (!threads[sample.thread])
            threads[sample.thread] = add_thread(&adding, part->threads.items[sample.thread]) + 1;
        sample.thread = (threads[sample.thread] - 1) & (PROFILE_MAX_THREADS - 1);
        sample.event = events[sample.event] & (PROFILE_MAX_EVENTS - 1);
        sample.stack = stacks[sample.stack];
        *vec_push(&sum->samples) = sample;
    }
    free(threads);
    free(stacks);
    sum->run_length += part->run_length;
    sum->lost_samples += part->lost_samples;
    return adding.borrows_code;
}

void profile_merge_free(struct profile_merge *merge)
{
    profile_free(&merge->profile);
    number_map_free(&merge->processes);
    number_map_free(&merge->threads);
    number_map_free(&merge->frames);
}
