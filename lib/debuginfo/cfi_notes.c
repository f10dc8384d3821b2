/* Checks frame notes, and turns them into rules. */
#include <errno.h>
#include <inttypes.h>

#include "debuginfo/cfi_state.h"

#define CFI_NOTES_NEVER UINT64_MAX

/* Prologues and returns also change the state later on, at the offsets kept here. */
struct cfi_notes_walk {
    struct jscope_cfi_writer *writer;
    uint64_t at;
    uint64_t pushed_at, linked_at, resumes_at;
    struct jscope_cfi_state state;
    struct jscope_cfi_state before_return;
};

/* Where the two instructions of the usual prologue end. */
static uint32_t cfi_notes_push_end(const struct jscope_cpu *cpu)
{
    return cpu->machine == JSCOPE_MACHINE_X64 ? 1 : 4;
}

static uint32_t cfi_notes_link_end(const struct jscope_cpu *cpu)
{
    return cpu->machine == JSCOPE_MACHINE_X64 ? 4 : 8;
}

static const char *cfi_notes_saved_fault(const struct jscope_cpu *cpu,
                                         const struct jscope_frame_note *note)
{
    bool is_pushed_address = cpu->call_push && note->reg == cpu->return_address;
    if (jscope_cfi_slot(cpu, note->reg) < 0 || is_pushed_address)
        return "this CPU has no such register to save";
    if (note->reg == cpu->stack_pointer)
        return "the stack pointer is never saved, since the frame address gives it";
    if (note->distance > 0 || note->distance % 8 != 0)
        return "a saved register's distance must be a negative multiple of 8, or 0";
    if (note->distance != 0 && note->distance >= -cpu->call_push)
        return "the return address is stored there, so the first free distance is -16";
    return NULL;
}

static const char *cfi_notes_fault(const struct jscope_cpu *cpu,
                                   const struct jscope_frame_note *note, uint64_t code_length)
{
    uint64_t left = code_length - note->offset;
    switch (note->type) {
    case JSCOPE_FRAME_ADDRESS:
        if (note->reg >= cpu->general_count)
            return "the frame address must count from a general register of this CPU";
        if (note->reg == cpu->stack_pointer && note->distance < cpu->call_push)
            return "the frame address cannot be lower than it is at a function's entry";
        return NULL;
    case JSCOPE_FRAME_SAVED:
        return cfi_notes_saved_fault(cpu, note);
    case JSCOPE_FRAME_PROLOGUE:
        return left < cfi_notes_link_end(cpu) ? "the prologue runs past the end of the code" : NULL;
    case JSCOPE_FRAME_RETURN:
        return note->reg == 0 || note->reg > left ? "the return is empty or runs past the code"
                                                  : NULL;
    default:
        return "its type is unknown";
    }
}

static void cfi_notes_save(struct cfi_notes_walk *walk, uint32_t reg, int32_t distance)
{
    struct jscope_rule rule = {.type = distance ? JSCOPE_RULE_SAVED : JSCOPE_RULE_SAME,
                               .reg = (uint8_t)reg,
                               .value = distance};
    jscope_cfi_state_set(&walk->state, jscope_cfi_slot(walk->writer->cpu, reg), rule);
}

static uint64_t cfi_notes_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Writes the rows up to `target`, and makes the changes that fall due on the way. */
static void cfi_notes_advance(struct cfi_notes_walk *walk, uint64_t target)
{
    const struct jscope_cpu *cpu = walk->writer->cpu;
    while (walk->at < target) {
        uint64_t due = cfi_notes_min(walk->resumes_at, walk->pushed_at);
        uint64_t next = cfi_notes_min(target, cfi_notes_min(due, walk->linked_at));
        jscope_cfi_frame_row(walk->writer, &walk->state, walk->at, next);
        walk->at = next;
        if (next == walk->resumes_at) {
            jscope_cfi_state_copy(&walk->state, &walk->before_return);
            walk->resumes_at = CFI_NOTES_NEVER;
        }
        if (next == walk->pushed_at) {
            walk->state.cfa.value = 16;
            cfi_notes_save(walk, cpu->frame_pointer, -16);
            cfi_notes_save(walk, cpu->return_address, -8);
            walk->pushed_at = CFI_NOTES_NEVER;
        }
        if (next == walk->linked_at) {
            walk->state.cfa.reg = cpu->frame_pointer;
            walk->linked_at = CFI_NOTES_NEVER;
        }
    }
}

static void cfi_notes_apply(struct cfi_notes_walk *walk, const struct jscope_frame_note *note)
{
    const struct jscope_cpu *cpu = walk->writer->cpu;
    if (note->type == JSCOPE_FRAME_ADDRESS) {
        walk->state.cfa.reg = (uint8_t)note->reg;
        walk->state.cfa.value = note->distance;
    } else if (note->type == JSCOPE_FRAME_SAVED) {
        cfi_notes_save(walk, note->reg, note->distance);
    } else if (note->type == JSCOPE_FRAME_PROLOGUE) {
        jscope_cfi_state_enter(&walk->state, cpu);
        walk->pushed_at = walk->at + cfi_notes_push_end(cpu);
        walk->linked_at = walk->at + cfi_notes_link_end(cpu);
        walk->resumes_at = CFI_NOTES_NEVER;
    } else {
        jscope_cfi_state_enter(&walk->state, cpu);
        walk->pushed_at = walk->linked_at = CFI_NOTES_NEVER;
        walk->resumes_at = walk->at + note->reg;
    }
}

/* Whether a return is among the notes that share the first one's offset. */
static bool cfi_notes_returns(const struct jscope_frame_note *notes, size_t count)
{
    for (size_t i = 0; i < count && notes[i].offset == notes[0].offset; i++)
        if (notes[i].type == JSCOPE_FRAME_RETURN)
            return true;
    return false;
}

int jscope_cfi_read_notes(struct jscope_cfi_writer *writer, const struct jscope_frame_note *notes,
                          size_t count, struct jscope_reason *reason)
{
    uint64_t length = writer->range->code_length;
    struct cfi_notes_walk walk;
    walk.writer = writer;
    walk.at = 0;
    walk.pushed_at = walk.linked_at = walk.resumes_at = CFI_NOTES_NEVER;
    jscope_cfi_state_enter(&walk.state, writer->cpu);
    jscope_cfi_state_clear(&walk.before_return);

    jscope_cfi_frame_begin(writer, &(struct jscope_frame){.length = (uint32_t)length});
    for (size_t i = 0; i < count && notes[i].offset < length; i++) {
        const char *fault = cfi_notes_fault(writer->cpu, &notes[i], length);
        if (fault)
            return jscope_reason_set(reason, -EBADMSG,
                                     "the frame note at offset %" PRIu32 " is wrong: %s",
                                     notes[i].offset, fault);
        if (i == 0 || notes[i].offset != notes[i - 1].offset) {
            cfi_notes_advance(&walk, notes[i].offset);
            if (walk.resumes_at == CFI_NOTES_NEVER && cfi_notes_returns(notes + i, count - i))
                jscope_cfi_state_copy(&walk.before_return, &walk.state);
        }
        cfi_notes_apply(&walk, &notes[i]);
    }
    cfi_notes_advance(&walk, length);
    jscope_cfi_frame_end(writer);
    return 0;
}
