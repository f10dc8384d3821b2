#include "view/events.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "base/number_map.h"
#include "model/code.h"

/* docs/events.md states these. A few deoptimisations are how a JIT learns, and all code starts in
 * the interpreter. */
enum {
    OFTEN = 5, /* times thrown away, for a function with 1% of the samples */
    VERY_OFTEN = 20,
    HOT_PERCENT = 5,
    HOT_SAMPLES = 200
};

/* ---- Samples ---- */

struct function_samples {
    uint64_t all, interpreting;
    bool ran_compiled;
};

struct sample_counts {
    struct function_samples *functions;
    bool *compiles;       /* for each process: it has run compiled functions */
    uint32_t *process_of; /* for each function that was interpreted */
};

static bool is_function(const struct profile_symbol *symbol)
{
    return symbol->kind == FRAME_JIT && symbol->role == ROLE_FUNCTION;
}

static bool is_interpreter(const char *tier)
{
    return strcmp(tier, "Ignition") == 0 || strncasecmp(tier, "interp", strlen("interp")) == 0;
}

/* `leaf` has so many samples. They go to the innermost function, and to that which it is inlined
 * in.
 */
static void credit(const struct profile *profile, struct sample_counts *counts, uint32_t leaf,
                   uint64_t samples)
{
    bool in_interpreter = true;
    uint32_t credited = PROFILE_NONE;
    for (uint32_t at = leaf; at != PROFILE_NONE; at = profile->stacks.items[at].caller) {
        const struct profile_frame *frame = profile_stack_frame(profile, at);
        const struct profile_symbol *symbol = &profile->symbols.items[frame->symbol];
        if (symbol->role == ROLE_WAITING)
            return;
        if (!is_function(symbol)) {
            in_interpreter &= symbol->role == ROLE_INTERPRETER;
            continue;
        }
        struct function_samples *function = &counts->functions[symbol->function];
        if (credited == PROFILE_NONE || (!frame->inlined && credited != symbol->function))
            function->all += samples;
        if (credited == PROFILE_NONE && in_interpreter &&
            is_interpreter(profile->tiers.items[symbol->tier])) {
            function->interpreting += samples;
            counts->process_of[symbol->function] = frame->process;
        }
        if (!frame->inlined)
            return;
        credited = credited == PROFILE_NONE ? symbol->function : credited;
    }
}

/* A frame with a made-up address may be compiled too, unless its tier says otherwise or is in
 * doubt. */
static void find_compiled(const struct profile *profile, struct sample_counts *counts)
{
    for (size_t i = 0; i < profile->frames.count; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        const struct profile_symbol *symbol = &profile->symbols.items[frame->symbol];
        const char *tier = profile->tiers.items[symbol->tier];
        if (!is_function(symbol) || is_interpreter(tier) || strstr(tier, "approximate"))
            continue;
        counts->functions[symbol->function].ran_compiled = true;
        counts->compiles[frame->process] |= !code_address_is_made_up(frame->address);
    }
    for (size_t i = 0; i < profile->compiler_events.count; i++) {
        const struct compiler_event *event = &profile->compiler_events.items[i];
        counts->compiles[event->process] = true;
        if (event->function != PROFILE_NONE && event->kind != JITSCOPE_COMPILE_FAILED)
            counts->functions[event->function].ran_compiled = true;
    }
}

static struct sample_counts count_samples(const struct profile *profile)
{
    struct sample_counts counts = {xcalloc(profile->functions.count, sizeof *counts.functions),
                                   xcalloc(profile->processes.count, sizeof *counts.compiles),
                                   xcalloc(profile->functions.count, sizeof *counts.process_of)};
    uint64_t *by_stack = xcalloc(profile->stacks.count, sizeof *by_stack);
    for (size_t i = 0; i < profile->samples.count; i++)
        by_stack[profile->samples.items[i].stack]++;
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++)
        if (by_stack[stack])
            credit(profile, &counts, stack, by_stack[stack]);
    free(by_stack);
    find_compiled(profile, &counts);
    return counts;
}

/* ---- Groups ---- */

/* Texts are interned, so their addresses stand for them. */
static uint64_t function_key(const struct compiler_event *event)
{
    if (event->function != PROFILE_NONE)
        return event->function;
    uint64_t hash =
        hash_word((uintptr_t)event->name,
                  (uintptr_t)(*event->function_file ? event->function_file : event->file));
    return hash_word(hash, (uint64_t)event->function_line << 32 | event->function_column);
}

static struct event_function describe(const struct profile *profile,
                                      const struct sample_counts *counts, uint32_t id)
{
    const struct profile_function *function = &profile->functions.items[id];
    return (struct event_function){.name = function->name,
                                   .file = function->file ? function->file : "",
                                   .line = function->line,
                                   .samples = counts->functions[id].all};
}

struct grouping {
    const struct profile *profile;
    struct sample_counts counts;
    struct event_summary summary;
    struct number_map functions, groups; /* a key -> an index, plus one */
    struct number_map namesakes;         /* a name and a file -> their functions' samples */
};

static uint64_t namesake_key(const char *name, const char *file)
{
    return hash_word((uintptr_t)name, (uintptr_t)file);
}

/* A tracing JIT has code for each of a function's loops, which the profile keeps apart. */
static void count_namesakes(struct grouping *grouping)
{
    for (size_t i = 0; i < grouping->profile->functions.count; i++) {
        const struct profile_function *function = &grouping->profile->functions.items[i];
        uint64_t key = namesake_key(function->name, function->file);
        if (grouping->counts.functions[i].all)
            number_map_set(&grouping->namesakes, key,
                           number_map_get(&grouping->namesakes, key) +
                               grouping->counts.functions[i].all);
    }
}

/* For a function that is not one of the profile's. */
static struct event_function describe_event(const struct grouping *grouping,
                                            const struct compiler_event *event)
{
    struct event_function function = {
        .name = event->name, .file = event->function_file, .line = event->function_line};
    if (!event->function_line)
        function.samples =
            number_map_get(&grouping->namesakes, namesake_key(event->name, event->file));
    return function;
}

/* The pointer lasts until the next call. */
static struct event_function *owner_of(struct grouping *grouping,
                                       const struct compiler_event *event)
{
    struct event_summary *summary = &grouping->summary;
    uint64_t index = number_map_get(&grouping->functions, function_key(event)) - 1;
    if (index < summary->functions.count)
        return &summary->functions.items[index];
    struct event_function *function = vec_push(&summary->functions);
    *function = event->function != PROFILE_NONE
                    ? describe(grouping->profile, &grouping->counts, event->function)
                    : describe_event(grouping, event);
    number_map_set(&grouping->functions, function_key(event), summary->functions.count);
    return function;
}

static struct event_group *group_of(struct grouping *grouping, const struct compiler_event *event,
                                    uint32_t owner)
{
    struct event_summary *summary = &grouping->summary;
    const char *reason =
        *event->reason || event->kind != JITSCOPE_COMPILED ? event->reason : event->tier;
    uint64_t key = hash_word(hash_word(owner, (uintptr_t)event->file), (uintptr_t)reason);
    key = hash_word(key, (uint64_t)event->line << 32 | event->kind);
    uint64_t index = number_map_get(&grouping->groups, key) - 1;
    if (index < summary->groups.count)
        return &summary->groups.items[index];
    struct event_group *group = vec_push(&summary->groups);
    *group = (struct event_group){.first = event, .reason = reason, .owner = owner};
    number_map_set(&grouping->groups, key, summary->groups.count);
    return group;
}

static void add_event(struct grouping *grouping, const struct compiler_event *event)
{
    struct event_summary *summary = &grouping->summary;
    struct event_function *function = owner_of(grouping, event);
    struct event_group *group =
        group_of(grouping, event, (uint32_t)(function - summary->functions.items));
    group->count += event->count;
    group->duration += event->duration;
    function->counts[event->kind] += event->count;
    summary->count += event->count;
    if (compiler_event_is_early(event, grouping->profile->start_time))
        summary->early += event->count;
}

/* ---- Faults ---- */

static void find_faults(struct grouping *grouping)
{
    struct event_summary *summary = &grouping->summary;
    for (size_t i = 0; i < summary->functions.count; i++) {
        struct event_function *function = &summary->functions.items[i];
        uint64_t times =
            function->counts[JITSCOPE_DEOPTIMIZED] + function->counts[JITSCOPE_INVALIDATED];
        bool matters = function->samples > 0 && function->samples * 100 >= summary->samples;
        if (*function->name && times >= (matters ? OFTEN : VERY_OFTEN))
            function->fault = FAULT_THROWN_AWAY;
    }
    for (uint32_t id = 0; id < grouping->profile->functions.count; id++) {
        const struct function_samples *own = &grouping->counts.functions[id];
        if (own->ran_compiled || own->interpreting < HOT_SAMPLES ||
            own->interpreting * 100 < summary->samples * HOT_PERCENT ||
            !grouping->counts.compiles[grouping->counts.process_of[id]])
            continue;
        struct compiler_event about = {.function = id, .name = "", .file = "", .function_file = ""};
        owner_of(grouping, &about)->fault = FAULT_INTERPRETED;
    }
}

static bool explains(const struct event_group *group, enum function_fault fault)
{
    enum jitscope_compiler_event_kind kind = group->first->kind;
    if (fault == FAULT_THROWN_AWAY)
        return kind == JITSCOPE_DEOPTIMIZED || kind == JITSCOPE_INVALIDATED;
    return fault == FAULT_INTERPRETED && kind == JITSCOPE_COMPILE_FAILED;
}

/* ---- Order ---- */

static uint64_t setbacks(const struct event_function *function)
{
    uint64_t sum = 0;
    for (size_t kind = JITSCOPE_COMPILE_FAILED; kind < COMPILER_EVENT_KINDS; kind++)
        sum += function->counts[kind];
    return sum;
}

static int compare_functions(const void *left, const void *right)
{
    const struct event_function *a = left, *b = right;
    if (a->samples != b->samples)
        return number_compare(b->samples, a->samples);
    if (setbacks(a) != setbacks(b))
        return number_compare(setbacks(b), setbacks(a));
    return number_compare(a->first_group, b->first_group);
}

static int compare_groups(const void *left, const void *right)
{
    const struct event_group *a = left, *b = right;
    bool a_compiled = a->first->kind == JITSCOPE_COMPILED;
    if (a->owner != b->owner)
        return number_compare(a->owner, b->owner);
    if (a_compiled != (b->first->kind == JITSCOPE_COMPILED))
        return a_compiled ? 1 : -1;
    if (a->count != b->count && !a_compiled)
        return number_compare(b->count, a->count);
    return number_compare((uintptr_t)a->first, (uintptr_t)b->first);
}

static void sort(struct event_summary *summary)
{
    struct event_function *functions = summary->functions.items;
    size_t count = summary->functions.count;
    if (count == 0)
        return;
    for (size_t i = 0; i < count; i++)
        functions[i].first_group = i; /* until it is known, this keeps the old order */
    qsort(functions, count, sizeof *functions, compare_functions);
    uint32_t *ranks = xcalloc(count, sizeof *ranks);
    for (uint32_t i = 0; i < count; i++)
        ranks[functions[i].first_group] = i;
    for (size_t i = 0; i < summary->groups.count; i++)
        summary->groups.items[i].owner = ranks[summary->groups.items[i].owner];
    free(ranks);
    if (summary->groups.count > 0)
        qsort(summary->groups.items, summary->groups.count, sizeof *summary->groups.items,
              compare_groups);
    for (size_t i = summary->groups.count; i-- > 0;) {
        const struct event_group *group = &summary->groups.items[i];
        struct event_function *function = &functions[group->owner];
        function->first_group = i;
        function->group_count++;
        if (explains(group, function->fault))
            function->cause = group;
    }
}

struct event_summary event_summary_make(const struct profile *profile)
{
    struct grouping grouping = {.profile = profile,
                                .counts = count_samples(profile),
                                .summary.samples = profile->samples.count};
    if (profile->compiler_events.count > 0)
        count_namesakes(&grouping);
    for (size_t i = 0; i < profile->compiler_events.count; i++)
        add_event(&grouping, &profile->compiler_events.items[i]);
    find_faults(&grouping);
    sort(&grouping.summary);
    free(grouping.counts.functions);
    free(grouping.counts.compiles);
    free(grouping.counts.process_of);
    number_map_free(&grouping.functions);
    number_map_free(&grouping.groups);
    number_map_free(&grouping.namesakes);
    return grouping.summary;
}

void event_summary_free(struct event_summary *summary)
{
    free(summary->functions.items);
    free(summary->groups.items);
}
