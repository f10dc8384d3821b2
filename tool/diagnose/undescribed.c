#include "diagnose/undescribed.h"

#include <stdlib.h>

#include "base/number.h"
#include "unwind/unwind.h"

enum {
    CHECKED_SAMPLES = 500 /* each may need its code to be read */
};

/* A known runtime has remedies of its own. */
static bool hides_caller(const struct profile *profile, const struct profile_frame *frame,
                         bool is_innermost)
{
    const struct runtime *runtime = profile->processes.items[frame->process].runtime;
    if (!frame->code || frame->code->flags & CODE_HAS_UNWINDING ||
        (runtime && runtime != runtime_library()) || code_detail(frame->code)->defines_callees)
        return false;
    struct unwind_place place = {0};
    unwind_place_code(frame->code, &place);
    return unwind_code_lacks_frame(profile_machine(profile), &place, frame->address, is_innermost);
}

/* The stack's innermost frame that does so and yet has a caller, or NULL. */
static const struct profile_frame *find_frame(const struct profile *profile, uint32_t stack)
{
    bool is_innermost = true;
    for (uint32_t caller; (caller = profile->stacks.items[stack].caller) != PROFILE_NONE;
         stack = caller) {
        const struct profile_frame *frame = profile_stack_frame(profile, stack);
        if (frame->inlined || profile_stack_symbol(profile, stack)->kind == FRAME_KERNEL)
            continue;
        if (profile_stack_symbol(profile, caller)->role != ROLE_CUT &&
            hides_caller(profile, frame, is_innermost))
            return frame;
        is_innermost = false;
    }
    return NULL;
}

void explain_undescribed_frames(const struct diagnosis *diagnosis)
{
    const struct profile *profile = diagnosis->evidence.profile;
    const struct profile_frame *example = NULL;
    uint64_t all = profile->samples.count, checked = number_min(all, CHECKED_SAMPLES), count = 0;
    for (uint64_t i = 0; i < checked; i++) {
        const struct profile_frame *frame =
            find_frame(profile, profile->samples.items[i * all / checked].stack);
        example = frame ? frame : example;
        count += frame != NULL;
    }
    if (!example)
        return;
    uint32_t function = profile->symbols.items[example->symbol].function;
    char *text = xformat("whose stack may skip callers: JIT code (%.60s) has no frame pointer and "
                         "no unwinding record; if the JIT gives jitscope frame notes, start it "
                         "with JITSCOPE_DETAIL=src so that they are kept",
                         profile->functions.items[function].name);
    diagnosis_tell(diagnosis, count * all / checked, text);
    free(text);
}
