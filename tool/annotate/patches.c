/* Version n of the code is what it was after n patches. */
#include "annotate/patches.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"

struct versioned_sample {
    size_t version;
    uint64_t offset;
    uint64_t self, called;
    bool is_first; /* of its sample's frames in this code */
};

struct history {
    const struct profile *profile; /* or NULL */
    const struct annotator *annotator;
    const struct annotation_target *target;
    struct disassembler *disassembler;
    struct code_table *table; /* that holds the code */
    const struct code_patch *patches;
    size_t patch_count;
    VEC(struct versioned_sample) samples;
};

/* A forked process runs its ancestors' code too. */
static void find_patches(struct history *history)
{
    const struct annotation_target *target = history->target;
    history->table = target->table;
    for (uint32_t id = target->process; id != PROFILE_NONE;) {
        history->table = history->profile->processes.items[id].code;
        if (history->table && code_table_holds(history->table, target->code))
            break;
        id = history->profile->processes.items[id].parent;
    }
    if (history->table)
        history->patches = code_table_patches(history->table, target->code, &history->patch_count);
}

/* What an ancestor patches after the fork does not reach the process. */
static size_t version_at(const struct history *history, uint32_t process, uint64_t time)
{
    const struct profile_process *all = history->profile->processes.items;
    for (; all[process].code != history->table && all[process].parent != PROFILE_NONE;
         process = all[process].parent)
        time = all[process].start_time < time ? all[process].start_time : time;
    time += (uint64_t)all[process].clock_offset;
    size_t low = 0, high = history->patch_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (history->patches[middle].time <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* For each stack, the innermost part of it whose own frame is in the target, or PROFILE_NONE. */
static uint32_t *find_stacks(const struct history *history)
{
    const struct profile *profile = history->profile;
    uint32_t *nearest = xcalloc(profile->stacks.count, sizeof *nearest);
    for (uint32_t id = 0; id < profile->stacks.count; id++) {
        const struct profile_stack *stack = &profile->stacks.items[id];
        if (!profile->frames.items[stack->frame].inlined &&
            annotator_target_of(history->annotator, stack->frame) == history->target)
            nearest[id] = id;
        else
            nearest[id] = stack->caller == PROFILE_NONE ? PROFILE_NONE : nearest[stack->caller];
    }
    return nearest;
}

/* Counts as samples.c does, in which recursion counts once. */
static void gather_samples(struct history *history)
{
    const struct profile *profile = history->profile;
    const struct profile_stack *stacks = profile->stacks.items;
    uint32_t *nearest = find_stacks(history);
    size_t *seen_by = xcalloc(profile->frames.count, sizeof *seen_by);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        uint32_t leaf = sample->stack, first = nearest[leaf];
        while (first != PROFILE_NONE && profile_stack_frame(profile, leaf)->inlined)
            leaf = stacks[leaf].caller;
        for (uint32_t at = first; at != PROFILE_NONE;
             at = stacks[at].caller == PROFILE_NONE ? PROFILE_NONE : nearest[stacks[at].caller]) {
            const struct profile_frame *frame = profile_stack_frame(profile, at);
            if (at != leaf && seen_by[stacks[at].frame] == i + 1)
                continue;
            seen_by[stacks[at].frame] = at == leaf ? 0 : i + 1;
            *vec_push(&history->samples) = (struct versioned_sample){
                version_at(history, frame->process, sample->time),
                frame->address - history->target->address, at == leaf, at != leaf, at == first};
        }
    }
    free(seen_by);
    free(nearest);
}

static int compare_samples(const void *left_item, const void *right_item)
{
    const struct versioned_sample *left = left_item, *right = right_item;
    int order = number_compare(left->version, right->version);
    order = order ? order : number_compare(left->offset, right->offset);
    return order ? order : number_compare(left->self, right->self);
}

static size_t busiest_version(const struct history *history)
{
    size_t best = history->patch_count, best_count = 0, count = 0;
    for (size_t i = 0; i < history->samples.count; i++) {
        const struct versioned_sample *sample = &history->samples.items[i];
        count = (i > 0 && sample[-1].version == sample->version ? count : 0) + sample->is_first;
        if (count >= best_count) {
            best = sample->version;
            best_count = count;
        }
    }
    return best;
}

static void apply(const struct history *history, uint8_t *bytes, size_t from, size_t to)
{
    for (size_t i = from; i < to; i++) {
        const struct code_patch *patch = &history->patches[i];
        memcpy(bytes + (patch->start - history->target->address), patch->bytes, patch->length);
    }
}

static uint32_t size_at(const struct history *history, const uint8_t *bytes, uint64_t offset)
{
    struct instruction instruction;
    disassemble(history->disassembler, bytes + offset, history->target->size - offset,
                history->target->address + offset, &instruction);
    return instruction.size;
}

/* A caller's address lies inside its call, so decoding must begin where some instruction does. */
static struct other_instruction instruction_of(const struct history *history, const uint8_t *bytes,
                                               const bool *starts,
                                               const struct versioned_sample *sample)
{
    uint64_t at = sample->offset;
    if (!sample->self) {
        at -= at < PATCHES_LONGEST_INSTRUCTION ? at : PATCHES_LONGEST_INSTRUCTION;
        while (!starts[at])
            at--;
    }
    uint32_t size;
    while (at + (size = size_at(history, bytes, at)) <= sample->offset)
        at += size;
    struct other_instruction found = {
        .offset = at, .size = size < sizeof found.bytes ? size : sizeof found.bytes};
    memcpy(found.bytes, bytes + at, found.size);
    return found;
}

/* Several frames may have one offset, each with some of its samples. */
static void take_sample(struct patched_code *patched, const struct versioned_sample *sample)
{
    struct address_samples *all = patched->samples.items;
    size_t low = 0, high = patched->samples.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (all[middle].offset < sample->offset)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < patched->samples.count && all[low].offset == sample->offset; low++) {
        uint64_t *count = sample->self ? &all[low].self : &all[low].called;
        if (*count > 0) {
            --*count;
            return;
        }
    }
}

static int compare_others(const void *left_item, const void *right_item)
{
    const struct other_instruction *left = left_item, *right = right_item;
    int order = number_compare(left->offset, right->offset);
    order = order ? order : left->is_later - right->is_later;
    return order ? order : memcmp(left->bytes, right->bytes, sizeof left->bytes);
}

static void merge_others(struct patched_code *patched)
{
    struct other_instruction *all = patched->others.items;
    size_t kept = 0;
    qsort(all, patched->others.count, sizeof *all, compare_others);
    for (size_t i = 0; i < patched->others.count; i++) {
        if (kept == 0 || compare_others(&all[kept - 1], &all[i]) != 0) {
            all[kept++] = all[i];
        } else {
            all[kept - 1].self += all[i].self;
            all[kept - 1].called += all[i].called;
        }
    }
    patched->others.count = kept;
}

static void find_others(struct patched_code *patched, const struct history *history,
                        const uint8_t *listed, size_t listed_version)
{
    size_t size = history->target->size;
    uint8_t *bytes = memcpy(xmalloc(size), code_detail(history->target->code)->bytes, size);
    bool *starts = xcalloc(size, sizeof *starts);
    for (uint64_t offset = 0; offset < size; offset += size_at(history, listed, offset))
        starts[offset] = true;
    struct other_instruction other = {0};
    for (size_t i = 0, version = 0; i < history->samples.count; i++) {
        const struct versioned_sample *sample = &history->samples.items[i];
        apply(history, bytes, version, sample->version);
        version = sample->version;
        if (i == 0 || compare_samples(sample - 1, sample) != 0)
            other = instruction_of(history, bytes, starts, sample);
        if (memcmp(other.bytes, listed + other.offset, other.size) == 0)
            continue;
        other.is_later = version > listed_version;
        other.self = sample->self;
        other.called = sample->called;
        *vec_push(&patched->others) = other;
        take_sample(patched, sample);
    }
    if (patched->others.count > 0)
        merge_others(patched);
    free(starts);
    free(bytes);
}

void patched_code_read(struct patched_code *patched, const struct annotator *annotator,
                       const struct annotation_target *target, struct disassembler *disassembler,
                       uint8_t *bytes)
{
    struct history history = {.profile = annotator->profile,
                              .annotator = annotator,
                              .target = target,
                              .disassembler = disassembler};
    *patched = (struct patched_code){0};
    if (target->code)
        find_patches(&history);
    if (history.patch_count == 0)
        return;
    patched->patch_count = history.patch_count;
    size_t count;
    const struct address_samples *samples = annotator_samples_of(annotator, target, &count);
    for (size_t i = 0; i < count; i++)
        *vec_push(&patched->samples) = samples[i];
    if (count > 0)
        gather_samples(&history);
    if (history.samples.count > 0)
        qsort(history.samples.items, history.samples.count, sizeof *history.samples.items,
              compare_samples);
    size_t version = busiest_version(&history);
    apply(&history, bytes, 0, version);
    find_others(patched, &history, bytes, version);
    free(history.samples.items);
}
