/* Tells why stacks stop before their outermost frame, which makes total times too low. */
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>

#include "base/message.h"
#include "resolve/evidence.h"

enum {
    /* Samples in a prologue or in the dynamic linker break a few stacks of any program. */
    TOLERATED_PERCENT = 5,
    KERNEL_DEPTH_LIMIT = 127, /* the default of perf_event_max_stack */
    DEPTH_SLACK = 2,
    CHECKED_SAMPLES = 2000 /* against unwinding records, which are slow to interpret */
};

enum breakage {
    WHOLE,
    ENDS_IN_JIT,
    ENDS_IN_NATIVE,
    TOO_DEEP,
    BREAKAGES
};

struct lineage {
    uint32_t root; /* the outermost frame */
    uint32_t depth;
};

static bool worth_telling(const struct profile *profile, uint64_t count)
{
    return count * 100 > profile->samples.count * TOLERATED_PERCENT;
}

static bool starts_thread(const char *name)
{
    static const char *const parts[] = {"start", "main", "clone", "thread", "Thread", "goexit"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(name, parts[i]))
            return true;
    return false;
}

/* A stack that ends in a file with no names is given the benefit of the doubt, unless it is nothing
 * but the sampled frame: the C library is often stripped. */
static enum breakage judge(const struct recording *recording, struct lineage lineage)
{
    const struct profile *profile = &recording->profile;
    const struct runtime *runtime =
        recording->states.items[profile->frames.items[lineage.root].process].runtime;
    const char *own_root = runtime ? runtime->stack_root : NULL;
    const struct profile_symbol *root =
        &profile->symbols.items[profile->frames.items[lineage.root].symbol];
    if (root->kind == FRAME_KERNEL)
        return WHOLE;
    if (lineage.depth + DEPTH_SLACK >= KERNEL_DEPTH_LIMIT && lineage.depth <= KERNEL_DEPTH_LIMIT)
        return TOO_DEEP;
    if (root->kind != FRAME_NATIVE)
        return own_root && strstr(root->name, own_root) ? WHOLE : ENDS_IN_JIT;
    bool whole = root->unnamed ? lineage.depth > 1 : starts_thread(root->name);
    return whole ? WHOLE : ENDS_IN_NATIVE;
}

static void tell_breakage(const struct recording *recording, enum breakage breakage, uint64_t count,
                          const struct profile_frame *example)
{
    const struct profile *profile = &recording->profile;
    const struct runtime *runtime = recording->states.items[example->process].runtime;
    const char *name =
        profile->functions.items[profile->symbols.items[example->symbol].function].name;
    const char *remedy = "record with --call-graph dwarf, or build with -fno-omit-frame-pointer";
    if (breakage == ENDS_IN_JIT || (runtime && runtime->dwarf_program))
        remedy = (runtime ? runtime : runtime_library())->stack_remedy;
    char *text = NULL;
    if (breakage == TOO_DEEP)
        text = xformat("with a stack cut at the kernel's limit of %d frames; raise it with 'sudo "
                       "sysctl kernel.perf_event_max_stack=1024'",
                       KERNEL_DEPTH_LIMIT);
    else
        text = xformat("with a stack that stops in %s code (%.60s), so totals may be low; %s",
                       breakage == ENDS_IN_JIT ? "JIT" : "native", name, remedy);
    recording_tell(recording, count, text);
    free(text);
}

static void explain_frame_pointers(const struct recording *recording, const uint64_t *stack_samples)
{
    const struct profile *profile = &recording->profile;
    struct lineage *lineages = xreallocarray(NULL, profile->stacks.count, sizeof *lineages);
    struct {
        uint64_t count, example_count;
        uint32_t example;
    } tallies[BREAKAGES] = {0};
    uint8_t *verdicts = xcalloc(profile->frames.count, 1); /* of deep stacks' roots, plus one */
    for (size_t i = 0; i < profile->stacks.count; i++) {
        struct profile_stack stack = profile->stacks.items[i];
        struct lineage lineage = stack.caller == PROFILE_NONE ? (struct lineage){stack.frame, 0}
                                                              : lineages[stack.caller];
        lineage.depth += !profile->frames.items[stack.frame].inlined;
        lineages[i] = lineage;
        if (!stack_samples[i])
            continue;
        bool typical = lineage.depth > 1 && lineage.depth + DEPTH_SLACK < KERNEL_DEPTH_LIMIT;
        if (typical && !verdicts[lineage.root])
            verdicts[lineage.root] = (uint8_t)(1 + judge(recording, lineage));
        enum breakage breakage = typical ? verdicts[lineage.root] - 1U : judge(recording, lineage);
        tallies[breakage].count += stack_samples[i];
        if (stack_samples[i] > tallies[breakage].example_count) {
            tallies[breakage].example_count = stack_samples[i];
            tallies[breakage].example = lineage.root;
        }
    }
    for (enum breakage breakage = ENDS_IN_JIT; breakage < BREAKAGES; breakage++)
        if (worth_telling(profile, tallies[breakage].count))
            tell_breakage(recording, breakage, tallies[breakage].count,
                          &profile->frames.items[tallies[breakage].example]);
    free(verdicts);
    free(lineages);
}

/* The innermost frame of a stack whose caller the frame pointers passed over, or PROFILE_NONE. */
static uint32_t frameless_frame(const struct profile *profile, struct unwinder *unwinder,
                                uint32_t stack)
{
    for (; stack != PROFILE_NONE; stack = profile->stacks.items[stack].caller)
        if (recording_hides_caller(profile, unwinder, profile_stack_frame(profile, stack)))
            return profile->stacks.items[stack].frame;
    return PROFILE_NONE;
}

/* Such stacks look whole, and only the dump can tell that they are not. */
static void explain_frameless(const struct recording *recording)
{
    const struct profile *profile = &recording->profile;
    uint64_t all = profile->samples.count, checked = all < CHECKED_SAMPLES ? all : CHECKED_SAMPLES;
    uint64_t count = 0;
    uint32_t *counts = xcalloc(profile->functions.count, sizeof *counts), commonest = 0;
    struct unwinder *unwinder = unwinder_new();
    for (uint64_t i = 0; i < checked; i++) {
        uint32_t stack = profile->samples.items[i * all / checked].stack;
        uint32_t frame = frameless_frame(profile, unwinder, stack);
        if (frame == PROFILE_NONE)
            continue;
        uint32_t function = profile->symbols.items[profile->frames.items[frame].symbol].function;
        if (++counts[function] > counts[commonest])
            commonest = function;
        count++;
    }
    unwinder_free(unwinder);
    free(counts);
    if (count == 0 || !worth_telling(profile, count * all / checked))
        return;
    char *text = xformat("with callers missing from the stack, so totals are too low: JIT code "
                         "(%.60s) runs with no frame pointer; record with --call-graph dwarf",
                         profile->functions.items[commonest].name);
    recording_tell(recording, count * all / checked, text);
    free(text);
}

static bool has_unwinding_records(const struct recording *recording)
{
    for (size_t i = 0; i < recording->profile.frames.count; i++) {
        const struct code *code = recording->profile.frames.items[i].code;
        if (code && code->flags & CODE_HAS_UNWINDING)
            return true;
    }
    return false;
}

static void explain_unwinding(const struct recording *recording)
{
    for (enum unwind_end end = UNWIND_WHOLE + 1; end < UNWIND_END_COUNT; end++) {
        if (!worth_telling(&recording->profile, recording->unwind_ends[end]))
            continue;
        char *text =
            xformat("with an incomplete stack: %s", unwind_explain(end, recording->walked));
        recording_tell(recording, recording->unwind_ends[end], text);
        free(text);
    }
}

void recording_explain_stacks(const struct recording *recording, const uint64_t *stack_samples)
{
    uint64_t fields = 0;
    for (size_t i = 0; i < recording->info->events.count; i++)
        fields |= recording->info->events.items[i].sample_type;
    if (fields & PERF_SAMPLE_STACK_USER || recording->walked) {
        explain_unwinding(recording);
    } else if (fields & PERF_SAMPLE_CALLCHAIN) {
        explain_frame_pointers(recording, stack_samples);
        if (has_unwinding_records(recording))
            explain_frameless(recording);
    } else {
        message_note("no stacks were recorded, so total time equals self time; record with "
                     "'perf record -g' or 'jitscope record'");
    }
}
