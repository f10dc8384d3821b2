/* Cuts the frames of a whole piece of code into those of its named ranges, in one pass. */
#include <errno.h>

#include "debuginfo/cfi_state.h"

static void cfi_slice_next_frame(struct jscope_cfi_slicer *slicer)
{
    slicer->has_frame = jscope_frames_next(&slicer->frames, &slicer->frame);
    if (!slicer->has_frame)
        return;
    slicer->has_rule = jscope_frames_next_rule(&slicer->frames, &slicer->rule);
    slicer->at = slicer->frame.offset;
    jscope_cfi_state_enter(&slicer->state, slicer->frames.cpu);
}

void jscope_cfi_slicer_start(struct jscope_cfi_slicer *slicer, uint64_t code_length)
{
    struct jitscope_record record = {.length = code_length,
                                     .unwind = slicer->whole.data,
                                     .unwind_size = (uint32_t)slicer->whole.size};
    jscope_frames_open(&slicer->frames, &record);
    cfi_slice_next_frame(slicer);
}

static void cfi_slice_apply(struct jscope_cfi_slicer *slicer)
{
    struct jscope_cfi_state *state = &slicer->state;
    struct jscope_rule rule = slicer->rule;
    if (rule.size == 0) /* rules are compared by this address too */
        rule.expression = NULL;
    if (rule.type == JSCOPE_RULE_CFA || rule.type == JSCOPE_RULE_CFA_COMPUTED)
        state->cfa = rule;
    else if (rule.type == JSCOPE_RULE_ARGUMENTS)
        state->arguments = rule.value;
    else if (rule.type == JSCOPE_RULE_TOGGLE_SIGNING)
        state->is_signed = !state->is_signed;
    else
        jscope_cfi_state_set(state, jscope_cfi_slot(slicer->frames.cpu, rule.reg), rule);
}

static void cfi_slice_frame(struct jscope_cfi_slicer *slicer, struct jscope_cfi_writer *writer)
{
    struct jscope_frame frame = slicer->frame;
    jscope_frame_place(&frame, writer->range->code_start);
    jscope_cfi_frame_begin(writer, &frame);
    while (slicer->has_rule && (uint64_t)frame.offset + slicer->rule.offset < writer->to) {
        uint64_t next = (uint64_t)frame.offset + slicer->rule.offset;
        jscope_cfi_frame_row(writer, &slicer->state, slicer->at, next);
        slicer->at = next;
        cfi_slice_apply(slicer);
        slicer->has_rule = jscope_frames_next_rule(&slicer->frames, &slicer->rule);
    }
    jscope_cfi_frame_row(writer, &slicer->state, slicer->at, writer->to);
    jscope_cfi_frame_end(writer);
}

int jscope_cfi_slice(struct jscope_cfi_slicer *slicer, struct jscope_cfi_writer *writer,
                     struct jscope_reason *reason)
{
    uint64_t end = (uint64_t)writer->range->offset + writer->range->length;
    while (slicer->has_frame && slicer->frame.offset < end) {
        bool goes_on = (uint64_t)slicer->frame.offset + slicer->frame.length > end;
        /* An LSDA counts from the start of its FDE, which therefore cannot be cut up. */
        if (goes_on && slicer->frame.flags & JSCOPE_FRAME_HAS_LSDA)
            return jscope_reason_set(
                reason, -EBADMSG,
                "named ranges split a function with an LSDA; set JITSCOPE_CODE_RANGES_AS_IR");
        cfi_slice_frame(slicer, writer);
        if (goes_on)
            break;
        cfi_slice_next_frame(slicer);
    }
    return 0;
}
