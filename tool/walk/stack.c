#include "walk/stack.h"

#include "unwind/cursor.h"

static enum walk_owner owner_of(const struct walk *walk, uint64_t address)
{
    return walked_process_owner(walk->context, address);
}

static enum walk_step offer(const struct open_reader *readers, size_t count,
                            const struct unwind_frame *frame, struct walk *walk)
{
    enum walk_step step = STEP_NOT_MINE;
    memcpy(walk->registers, frame->state.registers, sizeof walk->registers);
    walk->interrupted = frame->interrupted;
    for (size_t i = 0; i < count && step == STEP_NOT_MINE; i++) {
        const struct runtime_reader *reader = readers[i].runtime->reader;
        walk->ran_off = false;
        if (reader->step)
            step = reader->step(readers[i].state, walk);
    }
    return step;
}

/* Takes the registers that a reader gave. False unless they lead up the stack, to code. */
static bool resume(struct unwind_cursor *cursor, const struct walk *walk)
{
    uint64_t *registers = cursor->frame->state.registers;
    /* Interrupted code may have its return address in a register, and nothing on the stack. */
    if (walk->registers[WALK_SP] < registers[WALK_SP] + !cursor->frame->interrupted)
        return false;
    memcpy(registers, walk->registers, sizeof walk->registers);
    unwind_resume(cursor);
    return cursor->frame->place.kind != UNWIND_NOWHERE;
}

static bool any_reads_frames(const struct open_reader *readers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (runtime_is_read(readers[i].runtime))
            return true;
    return false;
}

static enum unwind_end walk_frames(struct unwind_cursor *cursor, const struct open_reader *readers,
                                   size_t reader_count, struct walk *walk)
{
    /* A reader may push nothing for a frame, so the frames alone would not bound the steps. */
    for (size_t steps = 0; walk->count < WALK_MAX_FRAMES && steps < 4 * WALK_MAX_FRAMES; steps++) {
        uint64_t sp = cursor->frame->state.registers[cursor->cpu->sp], address;
        enum walk_step step =
            reader_count ? offer(readers, reader_count, cursor->frame, walk) : STEP_NOT_MINE;
        if (step == STEP_CALLER && resume(cursor, walk))
            continue;
        if (step == STEP_CALLER || step == STEP_STUCK)
            return walk->ran_off ? UNWIND_STACK_CUT : UNWIND_RUNTIME_STUCK;
        enum unwind_end end;
        bool more = unwind_next(cursor, &address, &end);
        if (step == STEP_NOT_MINE)
            walk->frames[walk->count++] = (struct walk_frame){address, sp};
        if (!more)
            return end == UNWIND_JIT_NO_RULES && any_reads_frames(readers, reader_count)
                       ? UNWIND_RUNTIME_STUCK
                       : end;
    }
    return UNWIND_TOO_DEEP;
}

/* Where in the kernel's chain the walk's last frame is, or the chain's length. Recursion repeats an
 * address, so it is the occurrence with the same number. */
static size_t place_in_chain(const struct stack_sample *sample, const struct walk *walk)
{
    uint64_t last = walk->frames[walk->count - 1].address;
    size_t occurrences = 0, at = 0;
    for (size_t i = 0; i < walk->count; i++)
        occurrences += walk->frames[i].address == last;
    while (at < sample->chain_count && (sample->chain[at] - (at > 0) != last || --occurrences > 0))
        at++;
    return at;
}

/* Frame pointers go on where the copy ran out, or onto another stack. */
static void follow_chain(const struct stack_sample *sample, struct walk *walk)
{
    size_t at = walk->count ? place_in_chain(sample, walk) + 1 : 0;
    for (; at < sample->chain_count && walk->count < WALK_MAX_FRAMES; at++) {
        uint64_t address = sample->chain[at] - (at > 0);
        if (at > 0 && owner_of(walk, address) == WALK_NOTHING)
            break;
        walk->frames[walk->count++] = (struct walk_frame){address, UINT64_MAX};
    }
}

enum unwind_end stack_walk(struct walked_process *process, struct unwinder *unwinder,
                           const struct stack_sample *sample, struct walk *walk)
{
    struct unwind_cursor cursor;
    cursor.unwinder = unwinder;
    cursor.locate = walked_process_locate;
    cursor.context = walk->context = process;
    walk->owner = owner_of;
    walk->tid = sample->tid;
    walk->blocked = sample->blocked;
    walk->count = 0;
    if (!unwind_begin(&cursor, &sample->machine)) {
        follow_chain(sample, walk);
        return UNWIND_NO_REGISTERS;
    }
    walk->stack = cursor.frame->state.stack;
    walk->stack_start = cursor.frame->state.stack_start;
    walk->stack_size = cursor.frame->state.stack_size;

    size_t count;
    walked_process_seek_guest(process);
    const struct open_reader *readers = walked_process_readers(process, &count);
    enum unwind_end end = walk_frames(&cursor, readers, count, walk);
    /* In a runtime that is read, an address alone would not say which function a frame runs. */
    if (end != UNWIND_WHOLE && !any_reads_frames(readers, count))
        follow_chain(sample, walk);
    walk->whole = end == UNWIND_WHOLE ||
                  (walk->count &&
                   walked_process_is_stack_root(process, walk->frames[walk->count - 1].address));
    for (size_t i = 0; i < count; i++) {
        bool is_capturer = readers[i].runtime == walked_process_capturer(process);
        walk->captured = is_capturer ? sample->captured : NULL;
        walk->captured_count = is_capturer ? sample->captured_count : 0;
        if (readers[i].runtime->reader->finish)
            readers[i].runtime->reader->finish(readers[i].state, walk);
    }
    return walk->whole ? UNWIND_WHOLE : end == UNWIND_WHOLE ? UNWIND_RUNTIME_STUCK : end;
}
