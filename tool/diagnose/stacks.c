#include "diagnose/stacks.h"

#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>

#include "base/message.h"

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

/* Where a stack begins, and how far that is from its innermost frame. */
struct stack_origin {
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
static enum breakage judge(const struct diagnosis *diagnosis, struct stack_origin origin)
{
    const struct profile *profile = diagnosis->evidence.profile;
    const struct runtime *runtime =
        diagnosis->evidence.profile->processes.items[profile->frames.items[origin.root].process]
            .runtime;
    const char *own_root = runtime ? runtime->stack_root : NULL;
    const struct profile_symbol *root =
        &profile->symbols.items[profile->frames.items[origin.root].symbol];
    if (root->kind == FRAME_KERNEL)
        return WHOLE;
    if (origin.depth + DEPTH_SLACK >= KERNEL_DEPTH_LIMIT && origin.depth <= KERNEL_DEPTH_LIMIT)
        return TOO_DEEP;
    if (root->kind != FRAME_NATIVE)
        return own_root && strstr(root->name, own_root) ? WHOLE : ENDS_IN_JIT;
    bool whole = root->unnamed ? origin.depth > 1 : starts_thread(root->name);
    return whole ? WHOLE : ENDS_IN_NATIVE;
}

static void tell_breakage(const struct diagnosis *diagnosis, enum breakage breakage, uint64_t count,
                          const struct profile_frame *example)
{
    const struct profile *profile = diagnosis->evidence.profile;
    const struct runtime *runtime =
        diagnosis->evidence.profile->processes.items[example->process].runtime;
    const char *name =
        profile->functions.items[profile->symbols.items[example->symbol].function].name;
    const char *remedy = "record with --call-graph dwarf, or build with -fno-omit-frame-pointer";
    if (breakage == ENDS_IN_JIT || (runtime && runtime->dwarf_program))
        remedy = (runtime ? runtime : runtime_library())->stack_remedy;
    char *text = NULL;
    if (breakage == TOO_DEEP)
        text =
            xformat("with a stack cut at the kernel's limit of %d frames; `jitscope record` "
                    "keeps 1024 with its default, --call-graph auto, or else raise the limit with "
                    "'sudo sysctl kernel.perf_event_max_stack=1024'",
                    KERNEL_DEPTH_LIMIT);
    else
        text = xformat("with a stack that stops in %s code (%.60s), so totals may be low; %s",
                       breakage == ENDS_IN_JIT ? "JIT" : "native", name, remedy);
    diagnosis_tell(diagnosis, count, text);
    free(text);
}

static void explain_frame_pointers(const struct diagnosis *diagnosis)
{
    const struct profile *profile = diagnosis->evidence.profile;
    struct stack_origin *origins = xreallocarray(NULL, profile->stacks.count, sizeof *origins);
    struct {
        uint64_t count, example_count;
        uint32_t example;
    } totals[BREAKAGES] = {0};
    uint8_t *verdicts = xcalloc(profile->frames.count, 1); /* of deep stacks' roots, plus one */
    for (size_t i = 0; i < profile->stacks.count; i++) {
        struct profile_stack stack = profile->stacks.items[i];
        struct stack_origin origin = stack.caller == PROFILE_NONE
                                         ? (struct stack_origin){stack.frame, 0}
                                         : origins[stack.caller];
        origin.depth += !profile->frames.items[stack.frame].inlined;
        origins[i] = origin;
        if (!diagnosis->stack_samples[i])
            continue;
        bool typical = origin.depth > 1 && origin.depth + DEPTH_SLACK < KERNEL_DEPTH_LIMIT;
        if (typical && !verdicts[origin.root])
            verdicts[origin.root] = (uint8_t)(1 + judge(diagnosis, origin));
        enum breakage breakage = typical ? verdicts[origin.root] - 1U : judge(diagnosis, origin);
        totals[breakage].count += diagnosis->stack_samples[i];
        if (diagnosis->stack_samples[i] > totals[breakage].example_count) {
            totals[breakage].example_count = diagnosis->stack_samples[i];
            totals[breakage].example = origin.root;
        }
    }
    for (enum breakage breakage = ENDS_IN_JIT; breakage < BREAKAGES; breakage++)
        if (worth_telling(profile, totals[breakage].count))
            tell_breakage(diagnosis, breakage, totals[breakage].count,
                          &profile->frames.items[totals[breakage].example]);
    free(verdicts);
    free(origins);
}

/* Whether the frame is of JIT code whose unwinding record shows that it has no frame pointer. */
static bool hides_caller(const struct profile *profile, struct unwinder *unwinder,
                         const struct profile_frame *frame)
{
    if (!frame->code || frame->inlined || !(frame->code->flags & CODE_HAS_UNWINDING))
        return false;
    struct unwind_place place = {0};
    unwind_place_code(frame->code, &place);
    return unwind_lacks_frame(unwinder, profile_machine(profile), &place, frame->address);
}

/* The innermost frame of a stack whose caller the frame pointers passed over, or PROFILE_NONE. */
static uint32_t frameless_frame(const struct profile *profile, struct unwinder *unwinder,
                                uint32_t stack)
{
    for (; stack != PROFILE_NONE; stack = profile->stacks.items[stack].caller)
        if (hides_caller(profile, unwinder, profile_stack_frame(profile, stack)))
            return profile->stacks.items[stack].frame;
    return PROFILE_NONE;
}

/* Such stacks look whole, and only the dump can tell that they are not. */
static void explain_frameless(const struct diagnosis *diagnosis)
{
    const struct profile *profile = diagnosis->evidence.profile;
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
    diagnosis_tell(diagnosis, count * all / checked, text);
    free(text);
}

static bool has_unwinding_records(const struct diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->evidence.profile->frames.count; i++) {
        const struct code *code = diagnosis->evidence.profile->frames.items[i].code;
        if (code && code->flags & CODE_HAS_UNWINDING)
            return true;
    }
    return false;
}

static void explain_unwinding(const struct diagnosis *diagnosis)
{
    for (enum unwind_end end = UNWIND_WHOLE + 1; end < UNWIND_END_COUNT; end++) {
        if (!worth_telling(diagnosis->evidence.profile, diagnosis->evidence.unwinding->ends[end]))
            continue;
        char *text = xformat("with an incomplete stack: %s",
                             unwind_explain(end, diagnosis->evidence.unwinding->walked));
        diagnosis_tell(diagnosis, diagnosis->evidence.unwinding->ends[end], text);
        free(text);
    }
}

void explain_stacks(const struct diagnosis *diagnosis)
{
    uint64_t fields = 0;
    for (size_t i = 0; i < diagnosis->evidence.source->info->events.count; i++)
        fields |= diagnosis->evidence.source->info->events.items[i].sample_type;
    if (fields & PERF_SAMPLE_STACK_USER || diagnosis->evidence.unwinding->walked) {
        explain_unwinding(diagnosis);
    } else if (fields & PERF_SAMPLE_CALLCHAIN) {
        explain_frame_pointers(diagnosis);
        if (has_unwinding_records(diagnosis))
            explain_frameless(diagnosis);
    } else {
        message_note("no stacks were recorded, so total time equals self time; record with "
                     "'perf record -g' or 'jitscope record'");
    }
}
