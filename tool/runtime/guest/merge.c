#include "runtime/guest/merge.h"

#define BIT(number) (1U << (number))
#define CALLEE_SAVED                                                                               \
    (BIT(WALK_RBX) | BIT(WALK_FP) | BIT(WALK_R12) | BIT(WALK_R13) | BIT(WALK_R14) | BIT(WALK_R15))

struct merge {
    struct guest_merger *merger;
    const struct guest_stack *stack;
    const struct walk *walk;
    bool exact;
    size_t copied, placed; /* machine frames, and guest frames */
};

void guest_merger_see(struct guest_merger *merger, const struct walk *walk)
{
    if (merger->has_registers ||
        !guest_interpreters_hold(&merger->interpreters, walk_address(walk)))
        return;
    memcpy(merger->registers, walk->registers, sizeof walk->registers);
    merger->interrupted = walk->interrupted;
    merger->has_registers = true;
}

void guest_merger_free(struct guest_merger *merger)
{
    guest_interpreters_free(&merger->interpreters);
    number_map_free(&merger->positions.known);
}

/* ---- Frames ---- */

/* Gives how many of those registers point at a line, and in *line theirs if they all agree. */
static size_t search_registers(const struct merge *merge, const struct jscope_guest_record *record,
                               uint32_t which, uint32_t *line)
{
    uint64_t offset = (uint64_t)(int64_t)merge->stack->position_offset;
    size_t count = 0;
    for (uint32_t i = 0; i < WALK_PC; i++) {
        uint32_t own =
            which & BIT(i) ? jscope_guest_line_at(record, merge->merger->registers[i] + offset) : 0;
        if (own)
            *line = count++ == 0 || own == *line ? own : 0;
    }
    return count;
}

/* An interpreter makes calls, so a compiler keeps its position in a register that those save. */
static uint32_t line_in_registers(const struct merge *merge,
                                  const struct jscope_guest_record *record)
{
    uint32_t line = 0;
    if (merge->merger->has_registers && !search_registers(merge, record, CALLEE_SAVED, &line) &&
        merge->merger->interrupted)
        search_registers(merge, record, ~CALLEE_SAVED, &line);
    return line;
}

static void put(struct guest_merger *merger, uint64_t address)
{
    if (merger->count == WALK_MAX_FRAMES)
        merger->overflowed = true;
    else
        merger->frames[merger->count++] = (struct walk_frame){address, UINT64_MAX};
}

static void put_guest_frame(const struct merge *merge, size_t index)
{
    struct guest_frame frame = merge->stack->frames[index];
    const struct jscope_guest_record *record = guest_stack_function(merge->stack, index);
    enum guest_tier tier = !merge->exact       ? GUEST_APPROXIMATE
                           : frame.is_compiled ? GUEST_COMPILED
                                               : GUEST_INTERPRETED;
    uint32_t line = !merge->exact             ? 0
                    : record && frame.is_lazy ? line_in_registers(merge, record)
                                              : frame.line;
    put(merge->merger, guest_position(&merge->merger->positions, record, tier, line));
}

/* How many of the next guest frames a machine frame stands for. Compiled code has its own guest
 * frame, and while it makes a call, its callee's too. */
static size_t count_covered(const struct merge *merge, uint64_t address)
{
    const struct guest_stack *stack = merge->stack;
    struct reader_process *process = merge->merger->process;
    const char *name;
    for (size_t i = merge->placed; i < stack->count && i < merge->placed + 2; i++) {
        const struct jscope_guest_record *record = guest_stack_function(stack, i);
        if (i > merge->placed && stack->frames[i].starts_run)
            break;
        if (record && stack->frames[i].is_compiled &&
            merge->walk->owner(merge->walk, address) == WALK_ANONYMOUS &&
            !guest_interpreters_hold(&merge->merger->interpreters, address) &&
            process->own_function(process, address, &name) &&
            (!name || strcmp(name, jscope_guest_name(record)) == 0))
            return i + 1 - merge->placed;
    }
    return 0;
}

/* Puts the machine frames before `at`, and then up to that many runs. */
static void put_runs(struct merge *merge, size_t at, size_t runs)
{
    const struct guest_stack *stack = merge->stack;
    size_t covered = 0;
    for (; merge->copied < at; merge->copied++) {
        uint64_t address = merge->walk->frames[merge->copied].address;
        covered = covered ? covered : count_covered(merge, address);
        put(merge->merger, address);
    }
    for (size_t first = merge->placed; runs && merge->placed < stack->count; merge->placed++) {
        if (merge->placed > first && stack->frames[merge->placed].starts_run && --runs == 0)
            break;
        if (merge->placed >= first + covered)
            put_guest_frame(merge, merge->placed);
    }
}

/* ---- Runs ---- */

/* The interpreter's first frame from `at` on, or else the count of frames. */
static size_t next_interpreter(const struct merge *merge, size_t at)
{
    while (at < merge->walk->count &&
           !guest_interpreters_hold(&merge->merger->interpreters, merge->walk->frames[at].address))
        at++;
    return at;
}

/* With both stacks whole, runs and frames pair off from the outside, since it is at the inner end
 * that one is ahead of the other. Gives the first frame to replace, and how many runs it takes. */
static size_t pair_innermost(struct merge *merge, size_t *taken)
{
    const struct guest_stack *stack = merge->stack;
    size_t first = next_interpreter(merge, 0), frames = 0, runs = 0;
    *taken = 1;
    if (!merge->walk->whole || !stack->whole)
        return first;
    for (size_t at = first; at < merge->walk->count; at = next_interpreter(merge, at + 1))
        frames++;
    for (size_t i = 0; i < stack->count; i++)
        runs += stack->frames[i].starts_run;
    if (frames == runs + 1) /* the interpreter is starting or returning */
        return next_interpreter(merge, first + 1);
    if (frames && runs > frames && !stack->frames[0].has_begun && stack->frames[1].starts_run) {
        merge->placed++; /* the interpreter is yet to be called for it */
        runs--;
    }
    if (runs > frames) /* a coroutine's yield has dropped machine frames */
        *taken += runs - frames;
    return first;
}

/* With no interpreter in sight, the guest is taken to have called all generated code. */
static size_t past_generated_code(const struct walk *walk)
{
    size_t at = walk->count;
    while (at > 0 && walk->owner(walk, walk->frames[at - 1].address) != WALK_ANONYMOUS)
        at--;
    return at;
}

/* Its frames are there, but nothing on the machine's stack runs them. */
static bool is_suspended(const struct merge *merge)
{
    const struct walk *walk = merge->walk;
    return merge->stack->has_interpreter && merge->merger->interpreters.parts.count &&
           walk->whole && next_interpreter(merge, 0) == walk->count && !past_generated_code(walk);
}

static void put_stack(struct merge *merge)
{
    const struct walk *walk = merge->walk;
    size_t taken, count = merge->stack->count;
    for (size_t at = pair_innermost(merge, &taken); at < walk->count && merge->placed < count;
         at = next_interpreter(merge, at + 1), taken = 1) {
        put_runs(merge, at, taken);
        merge->copied++;
    }
    if (merge->placed < count) {
        size_t at = !walk->whole    ? walk->count
                    : merge->copied ? merge->copied
                                    : past_generated_code(walk);
        put_runs(merge, at, SIZE_MAX);
    }
    /* Past a cut in the guest's stack, machine frames would pass for its callers. */
    if (merge->stack->whole)
        put_runs(merge, walk->count, 0);
}

void guest_merge(struct guest_merger *merger, const struct guest_stack *stack, bool exact,
                 struct walk *walk)
{
    struct merge merge = {merger, stack, walk, exact, 0, 0};
    if (stack && stack->count && !is_suspended(&merge)) {
        merger->count = merger->overflowed = 0;
        put_stack(&merge);
        memcpy(walk->frames, merger->frames, merger->count * sizeof *merger->frames);
        walk->count = merger->count;
        walk->whole &= stack->whole && !merger->overflowed;
    } else if (!stack || !stack->whole) {
        for (size_t at = 0; (at = next_interpreter(&merge, at)) < walk->count; at++)
            walk->frames[at].address = guest_position(&merger->positions, NULL, 0, 0);
    }
    merger->has_registers = false;
}
