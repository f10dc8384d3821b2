#include "debuginfo/win64.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum win64_operation {
    WIN64_PUSH = 0,
    WIN64_ALLOCATE_LARGE = 1,
    WIN64_ALLOCATE_SMALL = 2,
    WIN64_SET_FRAME = 3,
    WIN64_SAVE = 4, /* the operation after each kind of save is the same with a 32-bit offset */
    WIN64_SAVE_XMM = 8
};

enum {
    WIN64_RETURN_ADDRESS = 16,
    WIN64_REGISTERS = JITSCOPE_X64_XMM0 + 16,
    WIN64_MAX_PROLOGUE = 255,
    WIN64_MAX_FRAME_OFFSET = 240,
    WIN64_MAX_POP = 2,  /* bytes of one instruction */
    WIN64_MAX_EXIT = 32 /* bytes of a return or a tail call, with padding */
};

/* The state from `offset` on. Depths are distances below the frame address. */
struct win64_row {
    uint32_t offset;
    uint32_t reg;                    /* the one that holds the frame */
    int64_t depth;                   /* to which it points */
    uint32_t saved[WIN64_REGISTERS]; /* depths, or 0 */
};

/* What one instruction of the prologue does. */
struct win64_step {
    uint8_t offset, operation, reg;
    uint32_t amount; /* the bytes allocated, or the depth of a save */
};

struct win64_prologue {
    struct win64_row row; /* where it has got to */
    int64_t stack_depth;  /* of the stack pointer, as far as the steps tell */
    uint32_t settled; /* the offset from which the stack's depth, or the frame register, holds */
    size_t count;
    struct win64_step steps[WIN64_MAX_PROLOGUE + WIN64_REGISTERS + 1]; /* one a row or a register */
};

static uint8_t win64_number(uint32_t reg)
{
    static const uint8_t first[] = {0, 2, 1, 3, 6, 7, 5, 4};
    if (reg >= JITSCOPE_X64_XMM0)
        return (uint8_t)(reg - JITSCOPE_X64_XMM0);
    return reg < sizeof first ? first[reg] : (uint8_t)reg;
}

static const char *win64_apply(struct win64_row *row, const struct jscope_rule *rule)
{
    bool is_save = rule->type == JSCOPE_RULE_SAVED && rule->value < -8 && rule->value % 8 == 0;
    if (rule->type == JSCOPE_RULE_CFA) {
        row->reg = rule->reg;
        row->depth = rule->value;
        if (rule->reg == JITSCOPE_X64_RAX || rule->reg >= WIN64_RETURN_ADDRESS)
            return "that register cannot hold a frame";
        return rule->value % 8 ? "the frame's size is no multiple of 8" : NULL;
    }
    if (rule->type == JSCOPE_RULE_ARGUMENTS)
        return NULL;
    if ((!is_save && rule->type != JSCOPE_RULE_SAME) || rule->reg >= WIN64_REGISTERS ||
        rule->reg == WIN64_RETURN_ADDRESS)
        return "a register is neither unchanged nor saved in the frame";
    row->saved[rule->reg] = is_save ? 0u - (uint32_t)rule->value : 0;
    return NULL;
}

/* Whether `larger` has all that `smaller` has, and perhaps more. */
static bool win64_includes(const struct win64_row *larger, const struct win64_row *smaller)
{
    for (size_t reg = 0; reg < WIN64_REGISTERS; reg++)
        if (smaller->saved[reg] && smaller->saved[reg] != larger->saved[reg])
            return false;
    if (smaller->reg == JITSCOPE_X64_RSP)
        return larger->reg != JITSCOPE_X64_RSP || larger->depth >= smaller->depth;
    return larger->reg == smaller->reg && larger->depth == smaller->depth;
}

static bool win64_is_same(const struct win64_row *a, const struct win64_row *b)
{
    return win64_includes(a, b) && win64_includes(b, a);
}

static void win64_add_step(struct win64_prologue *prologue, uint32_t offset, uint8_t operation,
                           uint32_t reg, int64_t amount)
{
    prologue->steps[prologue->count++] =
        (struct win64_step){(uint8_t)offset, operation, win64_number(reg), (uint32_t)amount};
}

/* Takes the steps that lead to `row`. Setting the frame register is left for the end. */
static void win64_extend(struct win64_prologue *prologue, const struct win64_row *row)
{
    int64_t growth = row->reg == JITSCOPE_X64_RSP ? row->depth - prologue->stack_depth : 0;
    if (growth || row->reg != prologue->row.reg)
        prologue->settled = row->offset;
    prologue->stack_depth += growth;
    for (uint32_t reg = 0; reg < WIN64_REGISTERS; reg++) {
        if (row->saved[reg] == prologue->row.saved[reg])
            continue;
        uint8_t operation = reg >= JITSCOPE_X64_XMM0 ? WIN64_SAVE_XMM : WIN64_SAVE;
        if (operation == WIN64_SAVE && growth == 8 && row->saved[reg] == row->depth) {
            operation = WIN64_PUSH;
            growth = 0;
        }
        win64_add_step(prologue, row->offset, operation, reg, row->saved[reg]);
    }
    if (growth)
        win64_add_step(prologue, row->offset, WIN64_ALLOCATE_LARGE, 0, growth);
    prologue->row = *row;
}

struct win64_walk {
    struct win64_prologue prologue;
    bool is_in_body;
    struct win64_row previous;
};

static bool win64_is_bare(const struct win64_row *row)
{
    return row->reg == JITSCOPE_X64_RSP && row->depth == 8;
}

/* After the prologue, a row either is the body's or lies in an epilogue: pops, and then an exit. */
static const char *win64_take_row(struct win64_walk *walk, const struct win64_row *row,
                                  uint32_t end)
{
    const struct win64_row *body = &walk->prologue.row;
    struct win64_row previous = walk->previous;
    walk->previous = *row;
    if (!walk->is_in_body && win64_includes(row, body)) {
        if (win64_is_same(row, body))
            return NULL;
        if (row->offset > WIN64_MAX_PROLOGUE)
            return "the frame still grows after the first 255 bytes";
        win64_extend(&walk->prologue, row);
        return NULL;
    }
    walk->is_in_body = true;
    uint32_t longest = win64_is_bare(row) ? WIN64_MAX_EXIT : WIN64_MAX_POP;
    bool keeps_frame = row->reg == body->reg && row->depth == body->depth;
    bool resumes = win64_is_same(row, body) && win64_is_bare(&previous);
    bool leaves = win64_includes(&previous, row) && (keeps_frame || end - row->offset <= longest);
    return resumes || leaves ? NULL : "the frame changes outside the prologue and the epilogues";
}

/* Sets *offset to the place of any fault. */
static const char *win64_walk_frame(struct win64_walk *walk, struct jscope_frames *frames,
                                    uint32_t length, uint32_t *offset)
{
    struct win64_row row = {.reg = JITSCOPE_X64_RSP, .depth = 8};
    walk->previous = walk->prologue.row = row;
    walk->prologue.stack_depth = row.depth;
    const char *fault = NULL;
    for (struct jscope_rule rule; !fault && jscope_frames_next_rule(frames, &rule);) {
        if (rule.offset != row.offset)
            fault = win64_take_row(walk, &row, rule.offset);
        if (!fault) {
            *offset = row.offset = rule.offset;
            fault = win64_apply(&row, &rule);
        }
    }
    return fault ? fault : win64_take_row(walk, &row, length);
}

/* Counts what does not fit, so that the caller checks once. */
static void win64_put_slot(struct jscope_win64_info *info, uint32_t value)
{
    if (info->size < sizeof info->bytes) {
        info->bytes[info->size] = (unsigned char)value;
        info->bytes[info->size + 1] = (unsigned char)(value >> 8);
    }
    info->size += 2;
}

static void win64_put_code(struct jscope_win64_info *info, uint32_t offset, uint32_t operation,
                           uint32_t detail)
{
    win64_put_slot(info, offset | operation << 8 | detail << 12);
}

static void win64_put_allocation(struct jscope_win64_info *info, uint32_t offset, uint32_t size)
{
    bool is_huge = size / 8 > UINT16_MAX;
    if (size <= 128) {
        win64_put_code(info, offset, WIN64_ALLOCATE_SMALL, size / 8 - 1);
        return;
    }
    win64_put_code(info, offset, WIN64_ALLOCATE_LARGE, is_huge);
    win64_put_slot(info, is_huge ? size : size / 8);
    if (is_huge)
        win64_put_slot(info, size >> 16);
}

static void win64_put_save(struct jscope_win64_info *info, const struct win64_step *step,
                           uint32_t offset, uint32_t above_base)
{
    uint32_t fragment = step->operation == WIN64_SAVE_XMM ? 16 : 8;
    bool is_far = above_base % fragment || above_base / fragment > UINT16_MAX;
    win64_put_code(info, offset, step->operation + (is_far ? 1u : 0u), step->reg);
    win64_put_slot(info, is_far ? above_base : above_base / fragment);
    if (is_far)
        win64_put_slot(info, above_base >> 16);
}

/* Saves count up from the frame's base, so those made before that has settled are put off. */
static void win64_put_saves(struct jscope_win64_info *info, const struct win64_prologue *prologue,
                            int64_t base, bool early)
{
    for (size_t i = prologue->count; i-- > 0;) {
        const struct win64_step *step = &prologue->steps[i];
        if (step->operation >= WIN64_SAVE && early == (step->offset <= prologue->settled))
            win64_put_save(info, step, early ? prologue->settled : step->offset,
                           (uint32_t)(base - step->amount));
    }
}

/* Notes do not follow the stack pointer once another register holds the frame. So the base goes
 * below all that is saved, and the gap up to the last known stack pointer counts as allocated. */
static const char *win64_find_base(const struct win64_prologue *prologue, int64_t *base)
{
    const struct win64_row *body = &prologue->row;
    int64_t deepest = prologue->stack_depth;
    for (size_t reg = 0; reg < WIN64_REGISTERS; reg++)
        deepest = body->saved[reg] > deepest ? body->saved[reg] : deepest;
    *base = body->depth;
    if (deepest <= body->depth)
        return NULL;
    if (body->reg == JITSCOPE_X64_RSP)
        return "a register is saved below the stack pointer";
    *base += (deepest - body->depth + 15) / 16 * 16;
    return *base - body->depth > WIN64_MAX_FRAME_OFFSET
               ? "the frame register points more than 240 bytes above a saved register or the "
                 "stack pointer"
               : NULL;
}

/* The codes go in the order in which they are undone. */
static const char *win64_put_prologue(struct jscope_win64_info *info,
                                      const struct win64_prologue *prologue)
{
    const struct win64_row *body = &prologue->row;
    bool has_frame_register = body->reg != JITSCOPE_X64_RSP;
    int64_t base;
    const char *fault = win64_find_base(prologue, &base);
    if (fault)
        return fault;
    info->size = 4;
    win64_put_saves(info, prologue, base, false);
    if (has_frame_register)
        win64_put_code(info, prologue->settled, WIN64_SET_FRAME, 0);
    win64_put_saves(info, prologue, base, true);
    if (base > prologue->stack_depth)
        win64_put_allocation(info, prologue->settled, (uint32_t)(base - prologue->stack_depth));
    for (size_t i = prologue->count; i-- > 0;) {
        const struct win64_step *step = &prologue->steps[i];
        if (step->operation == WIN64_PUSH)
            win64_put_code(info, step->offset, WIN64_PUSH, step->reg);
        else if (step->operation == WIN64_ALLOCATE_LARGE)
            win64_put_allocation(info, step->offset, step->amount);
    }
    info->bytes[0] = 1; /* the version */
    info->bytes[1] = (unsigned char)body->offset;
    info->bytes[2] = (unsigned char)((info->size - 4) / 2);
    info->bytes[3] =
        (unsigned char)(has_frame_register ? win64_number(body->reg) + (base - body->depth) : 0);
    if (info->size % 4)
        win64_put_slot(info, 0);
    return info->size > sizeof info->bytes ? "the prologue has too many steps" : NULL;
}

int jscope_win64_encode(struct jscope_win64_info *info, struct jscope_frames *frames,
                        const struct jscope_frame *frame, struct jscope_reason *reason)
{
    struct win64_walk walk = {0};
    uint32_t offset = 0;
    const char *fault = frame->flags ? "it is a signal's, or has a personality routine"
                                     : win64_walk_frame(&walk, frames, frame->length, &offset);
    if (!fault) {
        offset = walk.prologue.row.offset;
        fault = win64_put_prologue(info, &walk.prologue);
    }
    if (!fault)
        return 0;
    return jscope_reason_set(reason, -EBADMSG,
                             "Windows cannot express the frame at offset %" PRIu32 ": %s",
                             frame->offset + offset, fault);
}

int jscope_win64_check(const struct jitscope_record *record, struct jscope_reason *reason)
{
    struct jscope_frames frames;
    struct jscope_win64_info info;
    int error = 0;
    if (!jscope_frames_open(&frames, record) || frames.cpu->machine != JSCOPE_MACHINE_X64)
        return 0;
    for (struct jscope_frame frame; error == 0 && jscope_frames_next(&frames, &frame);)
        error = jscope_win64_encode(&info, &frames, &frame, reason);
    return error;
}
