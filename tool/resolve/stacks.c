#include "resolve/stacks.h"

#include <linux/perf_event.h>
#include <stdlib.h>

struct caller {
    uint64_t address;
    enum cpu_mode mode;
};

struct stacks {
    struct profile *profile;
    const struct perfdata_info *info;
    struct locator *locator;
    struct frame_resolver *frames;
    struct unwinder *unwinder; /* made at first use */
    struct unwind_counts counts;

    /* Of the sample in hand. */
    uint32_t process;
    uint64_t time; /* on the clock of the process's code */
    const uint64_t *words;
    VEC(struct caller) callers; /* innermost first */
    struct unwind_stack unwound;
};

static enum cpu_mode mode_of(uint64_t context)
{
    if (context == PERF_CONTEXT_USER)
        return MODE_USER;
    return context == PERF_CONTEXT_KERNEL ? MODE_KERNEL : MODE_GUEST;
}

static void collect_callers(struct stacks *stacks, const struct chain *chain)
{
    const uint64_t *words = stacks->words;
    enum cpu_mode mode = mode_of(chain->context);
    bool interrupted = false; /* the next address is where a context stopped, not a return */
    stacks->callers.count = 0;
    for (size_t i = 0; i < chain->length; i++) {
        /* No context follows the user's, so there such a word is junk from a broken stack. */
        if (i > 0 && mode == MODE_USER && words[i] >= PERF_CONTEXT_MAX &&
            words[i] != PERF_CONTEXT_USER)
            break;
        if (words[i] >= PERF_CONTEXT_MAX)
            mode = mode_of(words[i]);
        else if (words[i])
            *vec_push(&stacks->callers) = (struct caller){words[i] - !interrupted, mode};
        interrupted = words[i] >= PERF_CONTEXT_MAX;
    }
}

/* The walker tells how a walk ended by closing the chain with that number, plus one, of
 * PERF_CONTEXT_USER words. */
static enum unwind_end end_of_walk(struct stacks *stacks, const struct chain *chain)
{
    const uint64_t *words = stacks->words;
    size_t count = 0;
    while (count < chain->length && words[chain->length - 1 - count] == PERF_CONTEXT_USER)
        count++;
    bool follows_user_frame = chain->context == PERF_CONTEXT_USER ||
                              (stacks->callers.count &&
                               stacks->callers.items[stacks->callers.count - 1].mode == MODE_USER);
    if (count == 0 || count > UNWIND_END_COUNT || !follows_user_frame)
        return UNWIND_WHOLE;
    stacks->counts.walked = true;
    return (enum unwind_end)(count - 1);
}

static void locate_for_unwinder(void *context, uint64_t address, struct unwind_place *place)
{
    const struct stacks *stacks = context;
    struct location location =
        locator_find(stacks->locator, stacks->process, address, stacks->time);
    place->kind = location.cause == CAUSE_UNMAPPED ? UNWIND_NOWHERE : UNWIND_ANONYMOUS;
    if (location.file != MAPPING_ANONYMOUS) {
        place->kind = UNWIND_NATIVE;
        place->image = locator_image(stacks->locator, location.file);
        place->offset = location.offset;
    }
    if (location.code)
        unwind_place_code(location.code, place);
}

/* Replaces the user part of the callers, unless frame pointers got further. */
static void unwind_callers(struct stacks *stacks, const struct chain *chain)
{
    const uint64_t *registers = stacks->words + chain->length;
    struct unwind_sample sample = {
        .machine = profile_machine(stacks->profile),
        .abi = chain->abi,
        .register_mask = stacks->info->events.items[chain->event].user_registers,
        .registers = registers,
        .stack = registers + chain->register_count,
        .stack_size = chain->stack_size,
    };
    if (!stacks->unwinder)
        stacks->unwinder = unwinder_new();
    const struct unwind_stack *unwound = &stacks->unwound;
    unwind(stacks->unwinder, &sample, locate_for_unwinder, stacks, &stacks->unwound);

    size_t inner = 0, own = chain->context == PERF_CONTEXT_USER;
    while (inner < stacks->callers.count && stacks->callers.items[inner].mode != MODE_USER)
        inner++;
    if (unwound->end != UNWIND_WHOLE && stacks->callers.count > inner &&
        stacks->callers.count - inner + own > unwound->count)
        return;
    stacks->counts.ends[unwound->end]++;
    stacks->callers.count = inner;
    for (size_t i = own; i < unwound->count; i++)
        *vec_push(&stacks->callers) = (struct caller){unwound->addresses[i], MODE_USER};
}

static uint32_t extend(struct profile *profile, uint32_t stack,
                       const struct resolved_address *resolved)
{
    for (uint32_t i = 0; i < resolved->frame_count; i++)
        stack = profile_add_stack(profile, stack, resolved->first_frame + i);
    return stack;
}

static void resolve_chain(struct stacks *stacks, struct chain *chain)
{
    collect_callers(stacks, chain);
    chain->end = (uint8_t)end_of_walk(stacks, chain);
    if (chain->abi)
        unwind_callers(stacks, chain);
    chain->stack = chain->end == UNWIND_WHOLE
                       ? PROFILE_NONE
                       : frame_resolver_cut_stack(stacks->frames, stacks->process);
    chain->validity =
        (struct validity){0, UINT64_MAX, locator_generation(stacks->locator, stacks->process)};
    for (size_t i = stacks->callers.count; i-- > 0;) {
        const struct caller *caller = &stacks->callers.items[i];
        const struct resolved_address *resolved = frame_resolver_find(
            stacks->frames, stacks->process, caller->mode, caller->address, stacks->time);
        validity_narrow(&chain->validity, resolved->validity.from, resolved->validity.until);
        /* Where the chain of frame pointers ends, the kernel goes on to read junk. */
        if (chain->stack != PROFILE_NONE || resolved->cause != CAUSE_UNMAPPED)
            chain->stack = extend(stacks->profile, chain->stack, resolved);
    }
}

uint32_t stacks_resolve(struct stacks *stacks, struct queue *queue,
                        const struct queued_sample *sample)
{
    struct chain *chain = &queue->chains.items[sample->chain];
    uint32_t process = stacks->profile->threads.items[sample->thread].process;
    stacks->process = process;
    stacks->time = locator_code_time(stacks->locator, process, sample->time);
    stacks->words = queue->words.items + chain->words;
    if (!validity_holds(&chain->validity, locator_generation(stacks->locator, process),
                        stacks->time))
        resolve_chain(stacks, chain);
    stacks->counts.ends[chain->end] += chain->end != UNWIND_WHOLE;
    const struct resolved_address *innermost = frame_resolver_find(
        stacks->frames, process, mode_of(chain->context), sample->ip, stacks->time);
    return extend(stacks->profile, chain->stack, innermost);
}

const struct unwind_counts *stacks_unwind_counts(const struct stacks *stacks)
{
    return &stacks->counts;
}

void stacks_forget_code(struct stacks *stacks)
{
    if (stacks->unwinder)
        unwinder_free(stacks->unwinder);
    stacks->unwinder = NULL;
}

struct stacks *stacks_new(struct profile *profile, const struct perfdata_info *info,
                          struct locator *locator, struct frame_resolver *frames)
{
    struct stacks *stacks = xcalloc(1, sizeof *stacks);
    stacks->profile = profile;
    stacks->info = info;
    stacks->locator = locator;
    stacks->frames = frames;
    return stacks;
}

void stacks_free(struct stacks *stacks)
{
    stacks_forget_code(stacks);
    free(stacks->callers.items);
    free(stacks);
}
