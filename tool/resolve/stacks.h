/* Turns a sample's address and call chain into a stack of the profile. A sample that has a copy of
 * its thread's stack is unwound first. */
#ifndef TOOL_RESOLVE_STACKS_H
#define TOOL_RESOLVE_STACKS_H

#include "resolve/frames.h"
#include "unwind/unwind.h"

/* How the unwinding of the samples ended. */
struct unwind_counts {
    uint64_t ends[UNWIND_END_COUNT];
    bool walked; /* the recorder unwound them */
};

struct stacks;

/* Keeps the pointers. */
struct stacks *stacks_new(struct profile *profile, const struct perfdata_info *info,
                          struct locator *locator, struct frame_resolver *frames);
void stacks_free(struct stacks *stacks);

/* The locator must have seen all changes up to the sample's time, and no later one. */
uint32_t stacks_resolve(struct stacks *stacks, struct queue *queue,
                        const struct queued_sample *sample);

const struct unwind_counts *stacks_unwind_counts(const struct stacks *stacks);

/* Drops the unwinding rules of JIT code. Call it before code is freed. */
void stacks_forget_code(struct stacks *stacks);

#endif
