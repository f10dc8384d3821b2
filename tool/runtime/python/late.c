#include "runtime/python/late.h"

#include <stdlib.h>

#include "base/number.h"

enum {
    STACK_BYTES = 64 << 10,
    RECENT_STACKS = 32
};

struct recent {
    pid_t tid;
    struct python_stack *stack;
};

struct python_late {
    struct python_stack_reader *reader;
    struct python_stack *stack;
    struct recent recent[RECENT_STACKS]; /* at different instructions, the newest first */
};

struct python_late *python_late_new(const struct python_layout *layout)
{
    struct python_late *late = xcalloc(1, sizeof *late);
    late->reader = python_stack_reader_new(layout);
    late->stack = xmalloc(STACK_BYTES);
    return late;
}

void python_late_free(struct python_late *late)
{
    for (size_t i = 0; i < RECENT_STACKS; i++)
        free(late->recent[i].stack);
    python_stack_reader_free(late->reader);
    free(late->stack);
    free(late);
}

void python_late_remember(struct python_late *late, pid_t tid, const struct python_stack *stack,
                          size_t size)
{
    struct recent *recent = late->recent;
    size_t at = 0;
    while (
        at + 1 < RECENT_STACKS && recent[at].stack &&
        (recent[at].tid != tid || recent[at].stack->instruction.start != stack->instruction.start))
        at++;
    free(recent[at].stack);
    memmove(recent + 1, recent, at * sizeof *recent);
    recent[0] = (struct recent){tid, memcpy(xmalloc(size), stack, size)};
}

/* Where a frame ends. That of the last is not known. */
static uint64_t end_of_frame(const struct walk *walk, size_t index)
{
    return index + 1 < walk->count ? walk->frames[index + 1].sp : UINT64_MAX;
}

static bool is_in_register(const struct python_evaluator *evaluator, struct python_span span)
{
    static const enum walk_register preserved[] = {WALK_RBX, WALK_FP,  WALK_R12,
                                                   WALK_R13, WALK_R14, WALK_R15};
    for (size_t i = 0; i < COUNT_OF(preserved); i++)
        if (python_span_holds(span, evaluator->registers[preserved[i]]))
            return true;
    return false;
}

static bool is_in_frame(const struct walk *walk, size_t frame, struct python_span span)
{
    uint64_t end = number_min(walk->stack_size, end_of_frame(walk, frame) - walk->stack_start);
    for (uint64_t at = walk->frames[frame].sp - walk->stack_start, word;
         at < end && end - at >= sizeof word; at += sizeof word) {
        memcpy(&word, walk->stack + at, sizeof word);
        if (python_span_holds(span, word))
            return true;
    }
    return false;
}

/* Whether the innermost evaluator, whose frame is given, runs the code in the span. From 3.11 its
 * frame may still hold pointers into functions that have returned, so only registers count. */
static bool is_running(const struct python_evaluator *evaluator, const struct walk *walk,
                       size_t frame, struct python_span span)
{
    return is_in_register(evaluator, span) ||
           (evaluator->minor < 11 && is_in_frame(walk, frame, span));
}

/* Each run must have its evaluator, from the innermost at `at`, and each evaluator its run. */
static bool fits(struct python_evaluator *evaluator, const struct python_stack *stack,
                 const struct walk *walk, size_t at)
{
    for (uint32_t i = 0; i < stack->count; i++) {
        const struct python_frame *frame = &stack->frames[i];
        if (!frame->texts)
            return false;
        if (!frame->ends_run)
            continue;
        if (at == walk->count) {
            if (walk->whole)
                return false;
            continue;
        }
        if (frame->edge &&
            (frame->edge < walk->frames[at].sp || frame->edge >= end_of_frame(walk, at)))
            return false;
        at = python_evaluator_next(evaluator, walk, at + 1);
    }
    return at == walk->count || !stack->whole;
}

/* The evaluator holds a pointer to its thread's state, which tells whose the sample is. */
static bool read_own_stack(struct python_late *late, struct python_evaluator *evaluator,
                           const struct memory *memory, const struct walk *walk, bool afresh)
{
    uint64_t ids[4]; /* it may also have an old pointer to another thread */
    size_t innermost = python_evaluator_next(evaluator, walk, 0), count, found = 0;
    const struct python_thread *threads =
        python_stack_threads(late->reader, memory, afresh, &count);
    for (size_t i = 0; i < count && found < COUNT_OF(ids); i++) {
        struct python_span state = {threads[i].state, 1};
        if (is_in_register(evaluator, state) || is_in_frame(walk, innermost, state))
            ids[found++] = threads[i].id;
    }
    /* A blocked thread's stack is of the right moment, so it need only be the right thread's. */
    bool is_certain = walk->blocked && (found == 1 || evaluator->minor >= 11);
    for (size_t i = 0; i < found; i++) {
        python_stack_read(late->reader, memory, ids[i], late->stack, STACK_BYTES);
        if (fits(evaluator, late->stack, walk, innermost) &&
            (is_certain || is_running(evaluator, walk, innermost, late->stack->function)))
            return true;
    }
    return false;
}

const struct python_stack *python_late_find(struct python_late *late,
                                            struct python_evaluator *evaluator,
                                            const struct memory *memory, const struct walk *walk)
{
    size_t innermost = python_evaluator_next(evaluator, walk, 0);
    if (innermost == walk->count || !evaluator->has_registers)
        return NULL;
    for (size_t i = 0; i < RECENT_STACKS && late->recent[i].stack && !walk->blocked; i++) {
        const struct python_stack *stack = late->recent[i].stack;
        if (late->recent[i].tid == walk->tid && fits(evaluator, stack, walk, innermost) &&
            is_running(evaluator, walk, innermost, stack->instruction))
            return stack;
    }
    /* A state that was listed before its thread started lacks that thread's id. */
    bool is_read = read_own_stack(late, evaluator, memory, walk, false) ||
                   read_own_stack(late, evaluator, memory, walk, true);
    return is_read ? late->stack : NULL;
}
