#include "runtime/python/late.h"

#include "base/number.h"

/* Where a frame ends. That of the last is not known. */
static uint64_t end_of_frame(const struct walk *walk, size_t index)
{
    return index + 1 < walk->count ? walk->frames[index + 1].sp : UINT64_MAX;
}

/* Whether a register, or a word of the stack up to the end of a frame, points into the span. */
static bool points_into(const struct walk *walk, size_t frame, struct python_span span)
{
    for (size_t i = 0; i < WALK_REGISTERS; i++)
        if (python_span_holds(span, walk->sampled[i]))
            return true;
    uint64_t size = number_min(walk->stack_size, end_of_frame(walk, frame) - walk->stack_start);
    for (uint64_t at = 0, word; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, walk->stack + at, sizeof word);
        if (python_span_holds(span, word))
            return true;
    }
    return false;
}

/* Each run must have its evaluator, from the innermost at `at`, and each evaluator its run. */
static bool fits(struct python_evaluator *evaluator, const struct python_stack *stack,
                 const struct walk *walk, size_t at)
{
    if (!points_into(walk, at, stack->running))
        return false;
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
static size_t find_threads(struct python_stack_reader *reader, const struct memory *memory,
                           const struct walk *walk, size_t innermost, uint64_t *ids, size_t most)
{
    size_t found = 0;
    for (int afresh = 0; afresh < 2 && !found; afresh++) {
        size_t count;
        const struct python_thread *threads = python_stack_threads(reader, memory, afresh, &count);
        for (size_t i = 0; i < count && found < most; i++)
            if (points_into(walk, innermost, (struct python_span){threads[i].state, 1}))
                ids[found++] = threads[i].id;
    }
    return found;
}

bool python_read_late(struct python_stack_reader *reader, struct python_evaluator *evaluator,
                      const struct memory *memory, const struct walk *walk,
                      struct python_stack *stack, size_t capacity)
{
    size_t innermost = python_evaluator_next(evaluator, walk, 0);
    if (innermost == walk->count)
        return false;
    uint64_t ids[4]; /* a thread that waits for the GIL also points to the one that has it */
    size_t count = find_threads(reader, memory, walk, innermost, ids, COUNT_OF(ids));
    for (size_t i = 0; i < count; i++) {
        python_stack_read(reader, memory, ids[i], stack, capacity);
        if (fits(evaluator, stack, walk, innermost))
            return true;
    }
    return false;
}
