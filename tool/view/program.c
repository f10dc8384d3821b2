#include "view/program.h"

#include <stdlib.h>
#include <string.h>

#include "base/number_map.h"
#include "model/code.h"
#include "view/activity.h"

/* What a stack of all frames comes to. */
struct folded {
    uint32_t stack;  /* PROFILE_NONE if no frame is kept */
    uint32_t root;   /* the mark of a cut stack, or PROFILE_NONE */
    uint32_t waiter; /* the frame that a wait is put down to, or PROFILE_NONE */
    uint8_t inside;  /* ACTIVITY_GC, _COMPILER or _NATIVE while that absorbs frames; or _PROGRAM */
    uint8_t activity;
    bool has_function;
};

struct folder {
    struct profile *profile;
    const uint8_t *owners;
    bool has_waits;
    const bool *in_scope;     /* for each process */
    struct number_map waits;  /* a waiter -> its frame "[waiting] in ...", plus one */
    struct number_map labels; /* by process and activity -> its frame, plus one */
};

/* The frame "[gc]" or the like, under `caller`. */
static uint32_t add_label(struct folder *folder, uint32_t caller, uint32_t process,
                          enum activity activity)
{
    struct profile *profile = folder->profile;
    uint64_t key = (uint64_t)process << 8 | activity, frame = number_map_get(&folder->labels, key);
    if (!frame) {
        const char *name =
            intern_take(&profile->strings, xformat("[%s]", activity_names[activity]));
        struct profile_function function = {.name = name, .kind = FRAME_NATIVE};
        struct profile_symbol symbol = {
            .name = name,
            .function = profile_add_function(profile, &function),
            .tier = profile_add_tier(profile, intern(&profile->strings, activity_names[activity])),
            .kind = FRAME_NATIVE,
            .role = ROLE_HELPER};
        uint32_t id = profile_add_symbol(profile, &symbol);
        *vec_push(&profile->frames) = (struct profile_frame){.symbol = id, .process = process};
        frame = profile->frames.count;
        number_map_set(&folder->labels, key, frame);
    }
    return profile_add_stack(profile, caller, (uint32_t)(frame - 1));
}

/* The frame "[waiting] in FUNCTION", at the waiter's own place, so that a table says who waits. */
static uint32_t wait_frame(struct folder *folder, uint32_t mark, uint32_t waiter)
{
    struct profile *profile = folder->profile;
    uint64_t known = waiter == PROFILE_NONE ? mark + 1 : number_map_get(&folder->waits, waiter);
    if (known)
        return (uint32_t)(known - 1);
    struct profile_frame frame = profile->frames.items[mark];
    const struct profile_frame *place = &profile->frames.items[waiter];
    struct profile_symbol symbol = profile->symbols.items[frame.symbol];
    struct profile_function function =
        profile->functions.items[profile->symbols.items[place->symbol].function];
    function.name = intern_take(&profile->strings, xformat("%s in %s", symbol.name, function.name));
    function.kind = symbol.kind;
    symbol.name = function.name;
    symbol.function = profile_add_function(profile, &function);
    frame.symbol = profile_add_symbol(profile, &symbol);
    frame.file = place->file;
    frame.line = place->line;
    *vec_push(&profile->frames) = frame;
    number_map_set(&folder->waits, waiter, profile->frames.count);
    return (uint32_t)profile->frames.count - 1;
}

/* An interpreter works for the last function only if that is the one it runs. Where interpreted
 * functions have no frames, it is some compiled function further out. */
static bool runs_last_function(const struct profile *profile, uint32_t stack, uint32_t interpreter)
{
    if (stack == PROFILE_NONE)
        return false;
    const struct profile_frame *last = profile_stack_frame(profile, stack);
    const struct profile_symbol *symbols = profile->symbols.items;
    return code_address_is_made_up(last->address) ||
           symbols[last->symbol].tier == symbols[profile->frames.items[interpreter].symbol].tier;
}

/* Whether the frame is kept; and changes what the stack is busy with. */
static bool enter(const struct folder *folder, struct folded *state, uint32_t frame)
{
    const struct profile *profile = folder->profile;
    enum frame_owner owner = folder->owners[frame];
    bool in_runtime_work = state->inside == ACTIVITY_GC || state->inside == ACTIVITY_COMPILER;
    bool was_absorbing = state->inside != ACTIVITY_PROGRAM;
    const struct profile_process *process =
        &profile->processes.items[profile->frames.items[frame].process];
    if (owner == OWNER_PROGRAM) {
        state->inside = state->activity = ACTIVITY_PROGRAM;
        return true;
    }
    if (owner == OWNER_WAITING || owner == OWNER_CUT) {
        state->activity = owner == OWNER_CUT ? ACTIVITY_UNKNOWN : ACTIVITY_WAITING;
        return true;
    }
    if (in_runtime_work)
        return false;
    switch (owner) {
    case OWNER_GC:
    case OWNER_COMPILER:
        state->inside = state->activity = owner == OWNER_GC ? ACTIVITY_GC : ACTIVITY_COMPILER;
        return true;
    case OWNER_LIBRARY:
        state->inside = state->activity = ACTIVITY_NATIVE;
        return !was_absorbing;
    case OWNER_KERNEL:
        state->activity = ACTIVITY_KERNEL;
        return false;
    case OWNER_UNKNOWN: /* it may be any function, so its caller must not get its time */
        state->activity = ACTIVITY_UNKNOWN;
        return state->stack == PROFILE_NONE ||
               profile_stack_symbol(profile, state->stack)->kind != FRAME_UNKNOWN ||
               state->stack == state->root;
    case OWNER_INTERPRETER:
        state->inside = state->activity = ACTIVITY_PROGRAM;
        return !runs_last_function(profile, state->stack, frame);
    default:
        /* A library may be the runtime's host, or else it called the runtime for help. */
        if (owner == OWNER_RUNTIME && !state->has_function && was_absorbing) {
            state->stack = state->root;
            state->inside = ACTIVITY_PROGRAM;
        }
        bool is_native =
            state->inside == ACTIVITY_NATIVE || (owner == OWNER_SYSTEM && !process->runtime);
        state->activity = is_native ? ACTIVITY_NATIVE : ACTIVITY_RUNTIME;
        return false;
    }
}

static struct folded fold_frame(struct folder *folder, struct folded state, uint32_t frame)
{
    enum frame_owner owner = folder->owners[frame];
    uint32_t process = folder->profile->frames.items[frame].process;
    bool is_first_function = owner == OWNER_PROGRAM && !state.has_function;
    bool is_kept = enter(folder, &state, frame);
    state.has_function |= is_first_function;
    if (!is_kept || !folder->in_scope[process])
        return state;
    /* All locks and reads end in the same few functions of a library, which tell the user little.
     */
    if (owner == OWNER_PROGRAM && folder->has_waits &&
        (is_first_function || activity_is_users_own(folder->profile, frame) ||
         !activity_is_users_own(folder->profile, state.waiter)))
        state.waiter = frame;
    if (owner == OWNER_WAITING)
        frame = wait_frame(folder, frame, state.waiter);
    if (is_first_function) /* how the runtime was started is of no interest */
        state.stack = state.root;
    if (owner == OWNER_WAITING && state.stack == state.root)
        state.stack = add_label(folder, state.root, process, ACTIVITY_RUNTIME);
    if (owner == OWNER_GC || owner == OWNER_COMPILER)
        state.stack = add_label(folder, state.stack, process, state.activity);
    else
        state.stack = profile_add_stack(folder->profile, state.stack, frame);
    if (owner == OWNER_CUT)
        state.root = state.stack;
    return state;
}

static bool *choose_processes(const struct profile *profile, enum program_scope scope)
{
    bool *chosen = xcalloc(profile->processes.count, sizeof *chosen);
    for (size_t i = 0; scope != PROGRAM_NOWHERE && i < profile->processes.count; i++)
        chosen[i] = profile->processes.items[i].is_read;
    for (size_t i = 0; scope == PROGRAM_EVERYWHERE && i < profile->frames.count; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        chosen[frame->process] |= profile->symbols.items[frame->symbol].kind == FRAME_JIT;
    }
    return chosen;
}

static void fold_sample(struct folder *folder, struct profile_sample *sample, struct folded folded,
                        enum activity of_thread)
{
    uint32_t process = folder->profile->threads.items[sample->thread].process;
    bool is_threads_work = of_thread != ACTIVITY_PROGRAM && !folded.has_function &&
                           folded.activity != ACTIVITY_WAITING;
    sample->activity = is_threads_work ? (uint8_t)of_thread : folded.activity;
    if (!folder->in_scope[process])
        return;
    if (is_threads_work)
        sample->stack = add_label(folder, PROFILE_NONE, process, of_thread);
    else if (folded.stack == folded.root)
        sample->stack = add_label(folder, folded.root, process, ACTIVITY_RUNTIME);
    else
        sample->stack = folded.stack;
}

void program_view(struct profile *profile, enum program_scope scope)
{
    uint8_t *owners = activity_frame_owners(profile);
    bool *in_scope = choose_processes(profile, scope);
    struct folder folder = {.profile = profile,
                            .owners = owners,
                            .has_waits = memchr(owners, OWNER_WAITING, profile->frames.count),
                            .in_scope = in_scope};

    /* A live view keeps the stacks of its earlier rounds, so only those of samples are folded. */
    bool *used = profile_used_stacks(profile);
    size_t count = profile->stacks.count;
    struct folded *folded = xreallocarray(NULL, count, sizeof *folded);
    const struct folded empty = {PROFILE_NONE,     PROFILE_NONE,     PROFILE_NONE,
                                 ACTIVITY_PROGRAM, ACTIVITY_UNKNOWN, false};
    for (size_t i = 0; i < count; i++) {
        struct profile_stack stack = profile->stacks.items[i];
        if (used[i])
            folded[i] = fold_frame(
                &folder, stack.caller == PROFILE_NONE ? empty : folded[stack.caller], stack.frame);
    }
    uint8_t *threads = xcalloc(profile->threads.count, sizeof *threads);
    for (size_t i = 0; i < profile->threads.count; i++)
        threads[i] = (uint8_t)activity_of_thread(profile, &profile->threads.items[i]);
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct profile_sample *sample = &profile->samples.items[i];
        fold_sample(&folder, sample, folded[sample->stack], threads[sample->thread]);
    }
    free(threads);
    free(folded);
    free(used);
    free(in_scope);
    free(owners);
    number_map_free(&folder.labels);
    number_map_free(&folder.waits);
}

void program_merge_tiers(struct profile *profile)
{
    /* A function shows in the colour of the tier that has most of its own time. */
    uint64_t *weights = xcalloc(profile->symbols.count, sizeof *weights);
    uint32_t *chosen = xcalloc(profile->functions.count, sizeof *chosen); /* plus one */
    size_t symbol_count = profile->symbols.count;
    for (size_t i = 0; i < profile->samples.count; i++)
        weights[profile_stack_frame(profile, profile->samples.items[i].stack)->symbol] +=
            profile->samples.items[i].weight;
    for (uint32_t i = 0; i < symbol_count; i++) {
        uint32_t *best = &chosen[profile->symbols.items[i].function];
        if (!*best || weights[i] > weights[*best - 1])
            *best = i + 1;
    }
    for (size_t i = 0; i < profile->functions.count; i++) {
        if (!chosen[i] || profile->functions.items[i].kind != FRAME_JIT)
            continue;
        struct profile_symbol symbol = profile->symbols.items[chosen[i] - 1];
        struct name_parts parts = profile_function_parts(&profile->functions.items[i]);
        symbol.name = intern_take(&profile->strings, name_merged(&parts));
        chosen[i] = 1 + profile_add_symbol(profile, &symbol);
    }
    for (size_t i = 0; i < profile->frames.count; i++) {
        uint32_t *symbol = &profile->frames.items[i].symbol;
        if (profile->symbols.items[*symbol].kind == FRAME_JIT)
            *symbol = chosen[profile->symbols.items[*symbol].function] - 1;
    }
    free(chosen);
    free(weights);
}
