#include "debuginfo/frames.h"

#include <string.h>

static const struct jscope_cpu frames_cpus[] = {
    {
        .machine = JSCOPE_MACHINE_X64,
        .general_count = 16,
        .first_vector = JITSCOPE_X64_XMM0,
        .vector_count = 16,
        .register_limit = 83,
        .stack_pointer = JITSCOPE_X64_RSP,
        .frame_pointer = JITSCOPE_X64_RBP,
        .return_address = 16,
        .call_push = 8,
        .also_known = 16, /* rip */
    },
    {
        .machine = JSCOPE_MACHINE_A64,
        .general_count = 32,
        .first_vector = JITSCOPE_A64_D0,
        .vector_count = 32,
        .register_limit = 128,
        .stack_pointer = JITSCOPE_A64_SP,
        .frame_pointer = JITSCOPE_A64_FP,
        .return_address = JITSCOPE_A64_LR,
        .also_known = 46, /* the length of SVE vectors */
        .saves_vectors = true,
    },
};

const struct jscope_cpu *jscope_cpu_find(uint32_t machine)
{
    for (size_t i = 0; i < sizeof frames_cpus / sizeof *frames_cpus; i++)
        if (frames_cpus[i].machine == machine)
            return &frames_cpus[i];
    return NULL;
}

void jscope_frame_place(struct jscope_frame *frame, uint64_t start)
{
    if (frame->flags & JSCOPE_FRAME_PERSONALITY_INSIDE)
        frame->personality += start;
    if (frame->flags & JSCOPE_FRAME_LSDA_INSIDE)
        frame->lsda += start;
    frame->flags &= ~(JSCOPE_FRAME_PERSONALITY_INSIDE | JSCOPE_FRAME_LSDA_INSIDE);
}

bool jscope_frames_open(struct jscope_frames *frames, const struct jitscope_record *record)
{
    struct jscope_frames_header header;
    *frames = (struct jscope_frames){.code_length = record->length};
    if (record->unwind_size < sizeof header)
        return false;
    memcpy(&header, record->unwind, sizeof header);
    frames->cpu = jscope_cpu_find(header.machine);
    if (!frames->cpu || header.version != JSCOPE_FRAMES_VERSION)
        return false;
    const unsigned char *bytes = record->unwind;
    frames->at = frames->rules_end = bytes + sizeof header;
    frames->end = bytes + record->unwind_size;
    return true;
}

bool jscope_frames_next(struct jscope_frames *frames, struct jscope_frame *frame)
{
    size_t left = frames->end ? (size_t)(frames->end - frames->rules_end) : 0;
    if (left < sizeof *frame)
        return false;
    memcpy(frame, frames->rules_end, sizeof *frame);
    uint64_t end = (uint64_t)frame->offset + frame->length;
    if (frame->rules_size > left - sizeof *frame || frame->length == 0 ||
        frame->offset < frames->frame_end || end > frames->code_length)
        return false;
    frames->at = frames->rules_end + sizeof *frame;
    frames->rules_end = frames->at + frame->rules_size;
    frames->frame_start = frame->offset;
    frames->frame_end = end;
    frames->rule_offset = 0;
    return true;
}

bool jscope_frames_next_rule(struct jscope_frames *frames, struct jscope_rule *rule)
{
    size_t left = (size_t)(frames->rules_end - frames->at);
    if (left < JSCOPE_RULE_SIZE)
        return false;
    memcpy(rule, frames->at, JSCOPE_RULE_SIZE);
    if (rule->size > left - JSCOPE_RULE_SIZE || rule->type >= JSCOPE_RULE_TYPES ||
        rule->offset < frames->rule_offset ||
        rule->offset >= frames->frame_end - frames->frame_start)
        return false;
    rule->expression = frames->at + JSCOPE_RULE_SIZE;
    frames->at = rule->expression + rule->size;
    frames->rule_offset = rule->offset;
    return true;
}
