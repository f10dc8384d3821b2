#include "runtime/python/merge.h"

#include "runtime/python/functions.h"

struct merged {
    struct walk_frame frames[WALK_MAX_FRAMES];
    size_t count;
    bool overflowed;
};

static void put(struct merged *merged, uint64_t address, uint64_t sp)
{
    if (address == PYTHON_JIT_FRAME)
        return;
    if (merged->count == WALK_MAX_FRAMES)
        merged->overflowed = true;
    else
        merged->frames[merged->count++] = (struct walk_frame){address, sp};
}

static void replace_frames(struct walk *walk, const struct merged *merged)
{
    memcpy(walk->frames, merged->frames, merged->count * sizeof *merged->frames);
    walk->count = merged->count;
}

static size_t count_evaluators(struct python_evaluator *evaluator, const struct walk *walk)
{
    size_t count = 0;
    for (size_t i = 0; i < walk->count; i++)
        count += python_evaluator_at(evaluator, walk, i);
    return count;
}

/* Where the search for the innermost run's frame starts. Before 3.11, an evaluator that is just
 * being entered or left has no Python frame, and only counting shows that. */
static size_t first_candidate(struct python_evaluator *evaluator, const struct python_stack *stack,
                              const struct walk *walk)
{
    if (evaluator->minor >= 11 || !walk->whole || !stack->whole ||
        count_evaluators(evaluator, walk) != stack->count + 1)
        return 0;
    size_t innermost = python_evaluator_next(evaluator, walk, 0);
    return innermost <= 1 ? innermost + 1 : 0;
}

/* The first machine frame from `at` on that is the run's or lies outside it; else their count. */
static size_t place_run(struct python_evaluator *evaluator, const struct walk *walk, size_t at,
                        uint64_t edge)
{
    if (!edge)
        return python_evaluator_next(evaluator, walk, at);
    while (at + 1 < walk->count && walk->frames[at + 1].sp <= edge)
        at++;
    /* Where the last frame ends is not known. */
    if (at + 1 == walk->count && walk->frames[at].sp <= edge &&
        !python_evaluator_at(evaluator, walk, at))
        return walk->count;
    return at;
}

/* A walk by frame pointers may have skipped the evaluator, so that another frame spans the edge. */
static bool is_frame_of_run(const struct python_evaluator *evaluator, const struct walk *walk,
                            size_t at, uint64_t edge)
{
    return at < walk->count && (!edge || walk->frames[at].sp <= edge) &&
           python_span_holds(evaluator->text, walk->frames[at].address);
}

/* The JIT's code stores its position only before calls that may run other Python code. */
static enum python_certainty certainty_of_leaf(const struct python_evaluator *evaluator,
                                               const struct walk *walk, size_t own_frame)
{
    for (size_t i = own_frame; evaluator->minor >= 13 && i-- > 0;) {
        uint64_t address = walk->frames[i].address;
        if (address == PYTHON_JIT_FRAME)
            return PYTHON_IN_JIT;
        /* Code that could not be stepped over may be the JIT's too. */
        if (i + 1 == own_frame && walk->owner(walk, address) == WALK_ANONYMOUS)
            return PYTHON_NO_LINE;
    }
    return PYTHON_EXACT;
}

void python_merge(struct python_evaluator *evaluator, struct code_log *log,
                  const struct python_stack *stack, bool exact, struct walk *walk)
{
    struct merged merged;
    merged.count = merged.overflowed = 0;
    size_t copied = 0, from = first_candidate(evaluator, stack, walk);
    for (uint32_t next = 0; next < stack->count; from = copied) {
        uint64_t edge = stack->frames[next].edge;
        size_t at = place_run(evaluator, walk, from, edge);
        bool replaced = is_frame_of_run(evaluator, walk, at, edge);
        at += !replaced && at < walk->count && walk->frames[at].sp <= edge;
        for (; copied < at; copied++)
            put(&merged, walk->frames[copied].address, walk->frames[copied].sp);
        copied += replaced;
        do {
            enum python_certainty certainty = !exact ? PYTHON_APPROXIMATE
                                              : next ? PYTHON_EXACT
                                                     : certainty_of_leaf(evaluator, walk, at);
            put(&merged, python_position(log, evaluator->minor, stack, next, certainty), edge);
        } while (!stack->frames[next++].ends_run && next < stack->count);
    }
    /* Past a cut in the Python stack, machine frames would pass for its callers. */
    for (; stack->whole && copied < walk->count; copied++)
        put(&merged, walk->frames[copied].address, walk->frames[copied].sp);
    walk->whole = stack->whole && !merged.overflowed;
    replace_frames(walk, &merged);
}

void python_merge_unknown(struct python_evaluator *evaluator, struct code_log *log,
                          struct walk *walk)
{
    struct merged merged;
    merged.count = merged.overflowed = 0;
    for (size_t i = 0; i < walk->count; i++) {
        bool unknown = python_evaluator_at(evaluator, walk, i);
        put(&merged, unknown ? python_unknown_position(log) : walk->frames[i].address,
            walk->frames[i].sp);
    }
    replace_frames(walk, &merged);
}
