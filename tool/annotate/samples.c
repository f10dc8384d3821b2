/* Divides a profile's samples among pieces of machine code, and among their addresses. */
#include <stdlib.h>
#include <string.h>

#include "annotate/parts.h"
#include "base/number.h"
#include "native/native.h"

/* The last stack to be counted is noted, so that recursion counts once. */
struct counter {
    struct annotator *annotator;
    struct index target_index, module_index;
    VEC(uint32_t) target_seen_in;
    struct frame_count {
        uint32_t sampled_plus_one, seen_in;
    } * frames;
};

static void note_module(struct counter *counter, const struct profile_frame *frame)
{
    struct annotator *annotator = counter->annotator;
    struct annotation_module module = {frame->process, frame->image,
                                       frame->address - frame->offset};
    uint64_t hash = hash_word(module.process, module.bias);
    struct index_probe probe = index_probe(&counter->module_index, hash);
    for (uint32_t id; index_next(&probe, &id);) {
        const struct annotation_module *known = &annotator->modules.items[id];
        if (known->process == module.process && known->image == module.image &&
            known->bias == module.bias)
            return;
    }
    index_add(&counter->module_index, hash, (uint32_t)annotator->modules.count);
    *vec_push(&annotator->modules) = module;
}

static struct annotation_target describe(struct counter *counter, const struct profile_frame *frame,
                                         uint64_t time)
{
    const struct profile *profile = counter->annotator->profile;
    const struct profile_process *process = &profile->processes.items[frame->process];
    struct annotation_target target = {.name = profile->symbols.items[frame->symbol].name,
                                       .symbol = frame->symbol,
                                       .process = frame->process};
    const struct native_symbol *symbol =
        frame->image ? native_symbol_at(frame->image, frame->offset) : NULL;
    if (frame->code) {
        target.code = frame->code;
        target.is_interpreted = code_address_is_made_up(frame->address);
        target.address = target.is_interpreted ? 0 : frame->code->start;
        target.size = target.is_interpreted ? 0 : frame->code->length;
        target.table = process->code;
        target.time = time + (uint64_t)process->clock_offset;
    } else if (symbol) {
        target.image = frame->image;
        target.offset = symbol->offset;
        target.address = frame->address - (frame->offset - symbol->offset);
        target.size = symbol->size;
        note_module(counter, frame);
    }
    return target;
}

/* Each line of an interpreted function is a piece of code, and all are one target. */
static const struct code *compilation_of(const struct annotation_target *target)
{
    return target->is_interpreted ? NULL : target->code;
}

/* The line, for an interpreted function. */
static uint64_t offset_in(const struct annotation_target *target, const struct profile_frame *frame)
{
    struct code_frame position;
    if (!target->is_interpreted)
        return frame->address - target->address;
    code_frames(frame->code, frame->address, &position, 1);
    return strcmp(position.file, code_detail(frame->code)->record.file) == 0 ? position.line : 0;
}

static uint32_t find_target(struct counter *counter, const struct annotation_target *target)
{
    struct annotator *annotator = counter->annotator;
    uint64_t hash =
        hash_word(hash_word(target->symbol, (uintptr_t)compilation_of(target)), target->offset);
    struct index_probe probe = index_probe(&counter->target_index, hash);
    for (uint32_t id; index_next(&probe, &id);) {
        const struct annotation_target *known = &annotator->targets.items[id];
        if (known->symbol == target->symbol && compilation_of(known) == compilation_of(target) &&
            known->image == target->image && known->offset == target->offset)
            return id;
    }
    uint32_t id = (uint32_t)annotator->targets.count;
    index_add(&counter->target_index, hash, id);
    *vec_push(&annotator->targets) = *target;
    *vec_push(&counter->target_seen_in) = PROFILE_NONE;
    return id;
}

static struct address_samples *sampled_address_of(struct counter *counter, uint32_t id,
                                                  uint64_t time)
{
    struct annotator *annotator = counter->annotator;
    if (counter->frames[id].sampled_plus_one == 0) {
        const struct profile_frame *frame = &annotator->profile->frames.items[id];
        struct annotation_target target = describe(counter, frame, time);
        *vec_push(&annotator->sampled_addresses) = (struct address_samples){
            .target = find_target(counter, &target),
            .callee = PROFILE_NONE,
            .offset = offset_in(&target, frame),
        };
        counter->frames[id] =
            (struct frame_count){(uint32_t)annotator->sampled_addresses.count, PROFILE_NONE};
    }
    return &annotator->sampled_addresses.items[counter->frames[id].sampled_plus_one - 1];
}

static void note_callee(const struct profile *profile, struct address_samples *sampled,
                        uint32_t callee)
{
    const struct profile_symbol *symbols = profile->symbols.items;
    if (symbols[callee].kind == FRAME_KERNEL)
        return;
    if (sampled->callee == PROFILE_NONE)
        sampled->callee = callee;
    else if (symbols[sampled->callee].function != symbols[callee].function)
        sampled->many_callees = true;
}

static void count_stack(struct counter *counter, uint32_t leaf, uint64_t samples, uint64_t time)
{
    struct annotator *annotator = counter->annotator;
    const struct profile *profile = annotator->profile;
    const struct profile_stack *stacks = profile->stacks.items;
    uint32_t callee = PROFILE_NONE, innermost = leaf;
    for (uint32_t stack = leaf; stack != PROFILE_NONE; stack = stacks[stack].caller) {
        uint32_t id = stacks[stack].frame;
        if (profile->frames.items[id].inlined)
            continue;
        struct address_samples *sampled = sampled_address_of(counter, id, time);
        struct annotation_target *target = &annotator->targets.items[sampled->target];
        for (; innermost != stacks[stack].caller; innermost = stacks[innermost].caller)
            annotator->target_of_frame[stacks[innermost].frame] = sampled->target;

        if (callee == PROFILE_NONE) {
            sampled->self += samples;
            target->self += samples;
        } else {
            note_callee(profile, sampled, callee);
            sampled->called += counter->frames[id].seen_in == leaf ? 0 : samples;
            counter->frames[id].seen_in = leaf;
        }
        target->total += counter->target_seen_in.items[sampled->target] == leaf ? 0 : samples;
        counter->target_seen_in.items[sampled->target] = leaf;
        callee = profile->frames.items[id].symbol;
    }
}

static int compare_ranks(const void *left_id, const void *right_id, void *all)
{
    const struct annotation_target *targets = all;
    const struct annotation_target *left = &targets[*(const uint32_t *)left_id];
    const struct annotation_target *right = &targets[*(const uint32_t *)right_id];
    int order = number_compare(right->self, left->self);
    if (order == 0)
        order = number_compare(right->total, left->total);
    return order ? order : (left > right) - (left < right);
}

static int compare_addresses(const void *left_item, const void *right_item)
{
    const struct address_samples *left = left_item, *right = right_item;
    int order = number_compare(left->target, right->target);
    return order ? order : number_compare(left->offset, right->offset);
}

static void sort_targets(struct annotator *annotator)
{
    size_t count = annotator->targets.count;
    uint32_t *order = xcalloc(count, sizeof *order), *rank = xcalloc(count, sizeof *rank);
    struct annotation_target *sorted = xcalloc(count, sizeof *sorted);
    for (uint32_t id = 0; id < count; id++)
        order[id] = id;
    qsort_r(order, count, sizeof *order, compare_ranks, annotator->targets.items);
    for (uint32_t place = 0; place < count; place++) {
        sorted[place] = annotator->targets.items[order[place]];
        rank[order[place]] = place;
    }
    memcpy(annotator->targets.items, sorted, count * sizeof *sorted);

    for (size_t id = 0; id < annotator->profile->frames.count; id++) {
        if (annotator->target_of_frame[id] != PROFILE_NONE)
            annotator->target_of_frame[id] = rank[annotator->target_of_frame[id]];
    }
    struct address_samples *sampled_addresses = annotator->sampled_addresses.items;
    for (size_t i = 0; i < annotator->sampled_addresses.count; i++)
        sampled_addresses[i].target = rank[sampled_addresses[i].target];
    qsort(sampled_addresses, annotator->sampled_addresses.count, sizeof *sampled_addresses,
          compare_addresses);
    free(sorted);
    free(rank);
    free(order);
}

void annotator_count_samples(struct annotator *annotator)
{
    const struct profile *profile = annotator->profile;
    size_t frames = profile->frames.count;
    struct counter counter = {annotator, .frames = xcalloc(frames, sizeof *counter.frames)};
    annotator->target_of_frame = xcalloc(frames, sizeof(uint32_t));
    for (size_t id = 0; id < frames; id++)
        annotator->target_of_frame[id] = PROFILE_NONE;

    uint64_t *counts = xcalloc(profile->stacks.count, sizeof *counts);
    for (size_t i = 0; i < profile->samples.count; i++)
        counts[profile->samples.items[i].stack]++;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        if (counts[sample->stack] > 0)
            count_stack(&counter, sample->stack, counts[sample->stack], sample->time);
        counts[sample->stack] = 0;
    }
    if (annotator->targets.count > 0)
        sort_targets(annotator);

    free(counts);
    free(counter.frames);
    free(counter.target_seen_in.items);
    index_free(&counter.module_index);
    index_free(&counter.target_index);
}

static size_t first_sampled(const struct annotator *annotator, size_t target)
{
    size_t low = 0, high = annotator->sampled_addresses.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (annotator->sampled_addresses.items[middle].target < target)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct address_samples *annotator_samples_of(const struct annotator *annotator,
                                                   const struct annotation_target *target,
                                                   size_t *count)
{
    *count = 0;
    if (target->total == 0)
        return NULL;
    size_t id = (size_t)(target - annotator->targets.items), first = first_sampled(annotator, id);
    *count = first_sampled(annotator, id + 1) - first;
    return &annotator->sampled_addresses.items[first];
}

const struct annotation_target *annotator_targets(const struct annotator *annotator, size_t *count)
{
    *count = annotator->targets.count;
    return annotator->targets.items;
}

const struct annotation_target *annotator_target_of(const struct annotator *annotator,
                                                    uint32_t frame)
{
    uint32_t id = annotator->target_of_frame[frame];
    return id == PROFILE_NONE ? NULL : &annotator->targets.items[id];
}
