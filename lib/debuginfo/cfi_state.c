#include "debuginfo/cfi_state.h"

#include <errno.h>

int jscope_cfi_slot(const struct jscope_cpu *cpu, uint64_t reg)
{
    if (reg < cpu->general_count || reg == cpu->return_address)
        return (int)reg;
    if (reg >= cpu->first_vector && reg - cpu->first_vector < cpu->vector_count)
        return JSCOPE_CFI_SLOTS / 2 + (int)(reg - cpu->first_vector);
    return -1;
}

void jscope_cfi_state_clear(struct jscope_cfi_state *state)
{
    state->cfa = (struct jscope_rule){.type = JSCOPE_RULE_SAME};
    state->arguments = 0;
    state->is_signed = false;
    state->used = 0;
}

void jscope_cfi_state_enter(struct jscope_cfi_state *state, const struct jscope_cpu *cpu)
{
    jscope_cfi_state_clear(state);
    state->cfa = (struct jscope_rule){
        .type = JSCOPE_RULE_CFA, .reg = cpu->stack_pointer, .value = cpu->call_push};
    if (cpu->call_push) {
        struct jscope_rule pushed = {
            .type = JSCOPE_RULE_SAVED, .reg = cpu->return_address, .value = -cpu->call_push};
        jscope_cfi_state_set(state, cpu->return_address, pushed);
    }
}

/* The lowest slot of a mask that is not empty. */
static int cfi_state_first(uint64_t slots)
{
    int slot = 0;
    for (; (slots & 0xf) == 0; slots >>= 4)
        slot += 4;
    for (; (slots & 1) == 0; slots >>= 1)
        slot++;
    return slot;
}

void jscope_cfi_state_copy(struct jscope_cfi_state *to, const struct jscope_cfi_state *from)
{
    memcpy(to, from, offsetof(struct jscope_cfi_state, slots));
    for (uint64_t left = from->used; left; left &= left - 1) {
        int slot = cfi_state_first(left);
        to->slots[slot] = from->slots[slot];
    }
}

void jscope_cfi_state_set(struct jscope_cfi_state *state, int slot, struct jscope_rule rule)
{
    uint64_t bit = (uint64_t)1 << slot;
    state->used = rule.type == JSCOPE_RULE_SAME ? state->used & ~bit : state->used | bit;
    state->slots[slot] = rule;
}

void jscope_cfi_writer_open(struct jscope_cfi_writer *writer, struct jscope_buf *out,
                            const struct jscope_cpu *cpu, const struct jscope_cfi_range *range)
{
    writer->out = out;
    writer->cpu = cpu;
    writer->range = range;
    writer->first_at = out->size;
}

/* An address inside the entry is kept as an offset, so that it follows a move. */
static void cfi_state_anchor(struct jscope_cfi_writer *writer, uint64_t *address, uint32_t flag)
{
    uint64_t offset = *address - (writer->range->code_start + writer->range->offset);
    if (*address == 0 || offset >= writer->range->length)
        return;
    *address = offset;
    writer->frame.flags |= flag;
}

void jscope_cfi_frame_begin(struct jscope_cfi_writer *writer, const struct jscope_frame *frame)
{
    const struct jscope_cfi_range *range = writer->range;
    uint64_t frame_end = (uint64_t)frame->offset + frame->length;
    uint64_t range_end = (uint64_t)range->offset + range->length;
    writer->from = frame->offset > range->offset ? frame->offset : range->offset;
    writer->to = frame_end < range_end ? frame_end : range_end;
    writer->frame = *frame;
    writer->frame.offset = (uint32_t)(writer->from - range->offset);
    writer->frame.length = (uint32_t)(writer->to - writer->from);
    cfi_state_anchor(writer, &writer->frame.personality, JSCOPE_FRAME_PERSONALITY_INSIDE);
    cfi_state_anchor(writer, &writer->frame.lsda, JSCOPE_FRAME_LSDA_INSIDE);
    jscope_cfi_state_enter(&writer->written, writer->cpu);

    if (writer->out->size == writer->first_at) {
        struct jscope_frames_header header = {writer->cpu->machine, JSCOPE_FRAMES_VERSION};
        jscope_buf_put(writer->out, &header, sizeof header);
    }
    writer->frame_at = writer->out->size;
    jscope_buf_extend(writer->out, sizeof writer->frame);
}

static bool cfi_state_same_rule(const struct jscope_rule *a, const struct jscope_rule *b)
{
    return a->type == b->type && a->reg == b->reg && a->value == b->value &&
           a->expression == b->expression;
}

static void cfi_state_put(struct jscope_cfi_writer *writer, struct jscope_rule rule,
                          uint32_t offset)
{
    rule.offset = offset;
    jscope_buf_put(writer->out, &rule, JSCOPE_RULE_SIZE);
    jscope_buf_put(writer->out, rule.expression, rule.size);
}

static void cfi_state_put_registers(struct jscope_cfi_writer *writer,
                                    const struct jscope_cfi_state *state, uint32_t offset)
{
    struct jscope_cfi_state *written = &writer->written;
    for (uint64_t left = state->used | written->used; left; left &= left - 1) {
        int slot = cfi_state_first(left);
        struct jscope_rule rule = {.type = JSCOPE_RULE_SAME};
        if (state->used >> slot & 1)
            rule = state->slots[slot];
        else
            rule.reg = written->slots[slot].reg;
        if (!(written->used >> slot & 1) || !cfi_state_same_rule(&rule, &written->slots[slot])) {
            cfi_state_put(writer, rule, offset);
            jscope_cfi_state_set(written, slot, rule);
        }
    }
}

static bool cfi_state_too_big(const struct jscope_cfi_writer *writer)
{
    return writer->out->size - writer->first_at > JSCOPE_CFI_MAX_SIZE;
}

void jscope_cfi_frame_row(struct jscope_cfi_writer *writer, const struct jscope_cfi_state *state,
                          uint64_t from, uint64_t to)
{
    if (from >= to || to <= writer->from || from >= writer->to || cfi_state_too_big(writer))
        return;
    uint32_t offset = from > writer->from ? (uint32_t)(from - writer->from) : 0;
    struct jscope_cfi_state *written = &writer->written;
    if (!cfi_state_same_rule(&state->cfa, &written->cfa))
        cfi_state_put(writer, state->cfa, offset);
    cfi_state_put_registers(writer, state, offset);
    if (state->arguments != written->arguments) {
        struct jscope_rule pushed = {.type = JSCOPE_RULE_ARGUMENTS, .value = state->arguments};
        cfi_state_put(writer, pushed, offset);
    }
    if (state->is_signed != written->is_signed)
        cfi_state_put(writer, (struct jscope_rule){.type = JSCOPE_RULE_TOGGLE_SIGNING}, offset);
    memcpy(written, state, offsetof(struct jscope_cfi_state, used));
}

void jscope_cfi_frame_end(struct jscope_cfi_writer *writer)
{
    size_t rules_at = writer->frame_at + sizeof writer->frame;
    writer->frame.rules_size = (uint32_t)(writer->out->size - rules_at);
    jscope_buf_patch(writer->out, writer->frame_at, &writer->frame, sizeof writer->frame);
}

int jscope_cfi_writer_close(struct jscope_cfi_writer *writer, int error,
                            struct jscope_reason *reason)
{
    if (error == 0 && cfi_state_too_big(writer))
        error = jscope_reason_set(reason, -EBADMSG, "its frames need more than %u MiB of rules",
                                  JSCOPE_CFI_MAX_SIZE >> 20);
    if (error == 0 && writer->out->error)
        error = jscope_reason_set(reason, writer->out->error, "there was no memory for its frames");
    if (error)
        writer->out->size = writer->first_at;
    return error;
}
