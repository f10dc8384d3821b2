/* Puts a guest stack among a sample's machine frames.
 *
 * The guest's frames fall into runs, one for each call of the interpreter, and each run replaces
 * one of the interpreter's machine frames. Nothing ties a run to its frame but their order. */
#ifndef TOOL_RUNTIME_GUEST_MERGE_H
#define TOOL_RUNTIME_GUEST_MERGE_H

#include "runtime/guest/interpreter.h"
#include "runtime/guest/positions.h"
#include "runtime/guest/stack.h"

/* Zero it, and set `process` and the log of `positions`. */
struct guest_merger {
    struct reader_process *process;
    struct guest_interpreters interpreters;
    struct guest_positions positions;

    /* Of the interpreter's innermost frame in the sample in hand. */
    bool has_registers, interrupted;
    uint64_t registers[WALK_REGISTERS];

    struct walk_frame frames[WALK_MAX_FRAMES];
    size_t count;
    bool overflowed;
};

/* Is to see each machine frame of a walk. */
void guest_merger_see(struct guest_merger *merger, const struct walk *walk);

/* `stack` is NULL if it could not be read, and is not `exact` if it is of another moment. */
void guest_merge(struct guest_merger *merger, const struct guest_stack *stack, bool exact,
                 struct walk *walk);

void guest_merger_free(struct guest_merger *merger);

#endif
