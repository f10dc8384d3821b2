/* Runs and checks call frame instructions (DWARF 4, section 6.4.2). */
#include "debuginfo/eh_input.h"

#define EH_PROGRAM_MAX_REMEMBERED 6u
#define EH_PROGRAM_MAX_EXPRESSION 255u

struct eh_program {
    struct jscope_cfi_writer *writer;
    const struct jscope_cpu *cpu;
    const struct jscope_eh_cie *cie;
    struct jscope_eh_input in;
    uint64_t at, end; /* addresses; equal while the CIE's program runs */
    unsigned remembered_count;
    struct jscope_cfi_state state, initial, remembered[EH_PROGRAM_MAX_REMEMBERED];
};

static void eh_program_advance(struct eh_program *run, uint64_t distance)
{
    if (distance == 0)
        return;
    if (distance > run->end - run->at)
        jscope_eh_fail(&run->in, "its instructions go outside its code");
    if (run->state.cfa.type == JSCOPE_RULE_SAME)
        jscope_eh_fail(&run->in, "it does not define the frame address");
    if (run->cpu->call_push && !(run->state.used >> run->cpu->return_address & 1))
        jscope_eh_fail(&run->in, "it does not say where the return address is");
    if (run->in.fault)
        return;
    uint64_t start = run->writer->range->code_start, from = run->at > start ? run->at - start : 0;
    run->at += distance;
    if (run->at > start)
        jscope_cfi_frame_row(run->writer, &run->state, from, run->at - start);
}

static int32_t eh_program_narrow(struct eh_program *run, int64_t value)
{
    if (value >= -INT32_MAX && value <= INT32_MAX)
        return (int32_t)value;
    jscope_eh_fail(&run->in, "a distance is 2 GiB or more");
    return 0;
}

static int32_t eh_program_unsigned(struct eh_program *run)
{
    uint64_t value = jscope_eh_uleb(&run->in);
    return eh_program_narrow(run, value > INT64_MAX ? INT64_MAX : (int64_t)value);
}

/* Reads a number, and multiplies it by the CIE's factor. */
static int32_t eh_program_factored(struct eh_program *run, bool is_signed)
{
    int64_t value =
        is_signed ? eh_program_narrow(run, jscope_eh_sleb(&run->in)) : eh_program_unsigned(run);
    value *= run->cie->data_factor;
    if (value % 4 != 0)
        jscope_eh_fail(&run->in, "a distance is not a multiple of 4");
    return eh_program_narrow(run, value);
}

static uint8_t eh_program_general_register(struct eh_program *run)
{
    uint64_t reg = jscope_eh_uleb(&run->in);
    if (reg >= run->cpu->general_count)
        jscope_eh_fail(&run->in, "it reads a register that is not a general one of this CPU");
    return (uint8_t)reg;
}

static struct jscope_rule eh_program_expression(struct eh_program *run, uint8_t type)
{
    uint64_t size = jscope_eh_uleb(&run->in);
    if (size > EH_PROGRAM_MAX_EXPRESSION)
        jscope_eh_fail(&run->in, "an expression has more than 255 bytes");
    struct jscope_eh_input bytes = jscope_eh_take(&run->in, size);
    unsigned depth = type == JSCOPE_RULE_CFA_COMPUTED ? 0 : 1;
    jscope_eh_fail(&run->in, jscope_eh_check_expression(run->cpu, bytes, depth));
    return (struct jscope_rule){.type = type, .size = (uint16_t)size, .expression = bytes.at};
}

/* Rules for registers that no unwinder restores, such as the flags, are dropped. */
static void eh_program_set(struct eh_program *run, uint64_t reg, struct jscope_rule rule)
{
    int slot = jscope_cfi_slot(run->cpu, reg);
    bool is_word = rule.type == JSCOPE_RULE_EQUALS || rule.type == JSCOPE_RULE_MOVED ||
                   rule.type == JSCOPE_RULE_COMPUTED;
    if (reg >= run->cpu->register_limit)
        jscope_eh_fail(&run->in, "it names a register that this CPU lacks");
    if (slot >= JSCOPE_CFI_SLOTS / 2 && is_word)
        jscope_eh_fail(&run->in, "a vector register is kept outside memory");
    rule.reg = (uint8_t)reg;
    if (slot >= 0 && !run->in.fault)
        jscope_cfi_state_set(&run->state, slot, rule);
}

/* The rule of an instruction whose first operand was the register. */
static struct jscope_rule eh_program_rule(struct eh_program *run, unsigned opcode, uint64_t reg)
{
    struct jscope_rule rule = {.type = JSCOPE_RULE_SAME};
    int slot = jscope_cfi_slot(run->cpu, reg);
    switch (opcode) {
    case JSCOPE_CFA_OFFSET_EXTENDED:
    case JSCOPE_CFA_OFFSET_EXTENDED_SF:
        rule.type = JSCOPE_RULE_SAVED;
        rule.value = eh_program_factored(run, opcode == JSCOPE_CFA_OFFSET_EXTENDED_SF);
        return rule;
    case JSCOPE_CFA_VAL_OFFSET:
    case JSCOPE_CFA_VAL_OFFSET_SF:
        rule.type = JSCOPE_RULE_EQUALS;
        rule.value = eh_program_factored(run, opcode == JSCOPE_CFA_VAL_OFFSET_SF);
        return rule;
    case JSCOPE_CFA_REGISTER:
        rule.type = JSCOPE_RULE_MOVED;
        rule.value = eh_program_general_register(run);
        return rule;
    case JSCOPE_CFA_RESTORE_EXTENDED:
        return slot >= 0 && run->initial.used >> slot & 1 ? run->initial.slots[slot] : rule;
    case JSCOPE_CFA_UNDEFINED:
        rule.type = JSCOPE_RULE_LOST;
        return rule;
    case JSCOPE_CFA_EXPRESSION:
        return eh_program_expression(run, JSCOPE_RULE_SAVED_AT);
    case JSCOPE_CFA_VAL_EXPRESSION:
        return eh_program_expression(run, JSCOPE_RULE_COMPUTED);
    default:
        return rule;
    }
}

static void eh_program_define_cfa(struct eh_program *run, unsigned opcode)
{
    struct jscope_rule *cfa = &run->state.cfa;
    bool is_whole = opcode == JSCOPE_CFA_DEF_CFA || opcode == JSCOPE_CFA_DEF_CFA_SF;
    if (is_whole)
        *cfa = (struct jscope_rule){.type = JSCOPE_RULE_CFA};
    else if (cfa->type != JSCOPE_RULE_CFA)
        jscope_eh_fail(&run->in, "it changes half of a frame address that has no register");
    if (is_whole || opcode == JSCOPE_CFA_DEF_CFA_REGISTER)
        cfa->reg = eh_program_general_register(run);
    if (opcode == JSCOPE_CFA_DEF_CFA || opcode == JSCOPE_CFA_DEF_CFA_OFFSET)
        cfa->value = eh_program_unsigned(run);
    else if (opcode != JSCOPE_CFA_DEF_CFA_REGISTER)
        cfa->value = eh_program_factored(run, true);
}

static void eh_program_remember(struct eh_program *run)
{
    if (run->remembered_count == EH_PROGRAM_MAX_REMEMBERED)
        jscope_eh_fail(&run->in, "it remembers more than 6 states at once");
    else
        jscope_cfi_state_copy(&run->remembered[run->remembered_count++], &run->state);
}

static void eh_program_recall(struct eh_program *run)
{
    int32_t arguments = run->state.arguments; /* not part of what is remembered */
    if (run->remembered_count == 0)
        jscope_eh_fail(&run->in, "it restores a state that it did not remember");
    else
        jscope_cfi_state_copy(&run->state, &run->remembered[--run->remembered_count]);
    run->state.arguments = arguments;
}

static void eh_program_step_extended(struct eh_program *run, unsigned opcode)
{
    struct jscope_eh_input *in = &run->in;
    switch (opcode) {
    case JSCOPE_CFA_NOP:
        break;
    case JSCOPE_CFA_SET_LOC: {
        uint64_t address = jscope_eh_pointer(in, run->cie->code_encoding);
        eh_program_advance(run, address - run->at);
        break;
    }
    case JSCOPE_CFA_ADVANCE_LOC1:
    case JSCOPE_CFA_ADVANCE_LOC2:
    case JSCOPE_CFA_ADVANCE_LOC4: {
        size_t size = (size_t)1 << (opcode - JSCOPE_CFA_ADVANCE_LOC1);
        eh_program_advance(run, jscope_eh_number(in, size) * run->cie->code_factor);
        break;
    }
    case JSCOPE_CFA_OFFSET_EXTENDED:
    case JSCOPE_CFA_OFFSET_EXTENDED_SF:
    case JSCOPE_CFA_VAL_OFFSET:
    case JSCOPE_CFA_VAL_OFFSET_SF:
    case JSCOPE_CFA_REGISTER:
    case JSCOPE_CFA_RESTORE_EXTENDED:
    case JSCOPE_CFA_UNDEFINED:
    case JSCOPE_CFA_SAME_VALUE:
    case JSCOPE_CFA_EXPRESSION:
    case JSCOPE_CFA_VAL_EXPRESSION: {
        uint64_t reg = jscope_eh_uleb(in);
        eh_program_set(run, reg, eh_program_rule(run, opcode, reg));
        break;
    }
    case JSCOPE_CFA_DEF_CFA:
    case JSCOPE_CFA_DEF_CFA_SF:
    case JSCOPE_CFA_DEF_CFA_REGISTER:
    case JSCOPE_CFA_DEF_CFA_OFFSET:
    case JSCOPE_CFA_DEF_CFA_OFFSET_SF:
        eh_program_define_cfa(run, opcode);
        break;
    case JSCOPE_CFA_DEF_CFA_EXPRESSION:
        run->state.cfa = eh_program_expression(run, JSCOPE_RULE_CFA_COMPUTED);
        break;
    case JSCOPE_CFA_REMEMBER_STATE:
        eh_program_remember(run);
        break;
    case JSCOPE_CFA_RESTORE_STATE:
        eh_program_recall(run);
        break;
    case JSCOPE_CFA_ARGS_SIZE:
        run->state.arguments = eh_program_unsigned(run);
        break;
    default:
        if (opcode == JSCOPE_CFA_NEGATE_RA_STATE && run->cpu->machine == JSCOPE_MACHINE_A64)
            run->state.is_signed = !run->state.is_signed;
        else
            jscope_eh_fail(in, "it has an unknown instruction");
    }
}

static void eh_program_step(struct eh_program *run)
{
    unsigned opcode = (unsigned)jscope_eh_number(&run->in, 1), operand = opcode & 0x3f;
    if (opcode >= JSCOPE_CFA_RESTORE)
        eh_program_set(run, operand, eh_program_rule(run, JSCOPE_CFA_RESTORE_EXTENDED, operand));
    else if (opcode >= JSCOPE_CFA_OFFSET)
        eh_program_set(run, operand, eh_program_rule(run, JSCOPE_CFA_OFFSET_EXTENDED, operand));
    else if (opcode >= JSCOPE_CFA_ADVANCE_LOC)
        eh_program_advance(run, operand * run->cie->code_factor);
    else
        eh_program_step_extended(run, opcode);
}

/* The part of an FDE that lies in the code. */
static struct jscope_frame eh_program_frame(const struct jscope_cfi_range *code,
                                            const struct jscope_eh_cie *cie,
                                            const struct jscope_eh_fde *fde)
{
    uint64_t from = fde->start > code->code_start ? fde->start - code->code_start : 0;
    uint64_t to = fde->start + fde->length - code->code_start;
    return (struct jscope_frame){
        .offset = (uint32_t)from,
        .length = (uint32_t)((to < code->code_length ? to : code->code_length) - from),
        .flags = cie->flags | (fde->lsda ? JSCOPE_FRAME_HAS_LSDA : 0),
        .personality = cie->personality,
        .lsda = fde->lsda};
}

const char *jscope_eh_run(struct jscope_cfi_writer *writer, const struct jscope_eh_cie *cie,
                          const struct jscope_eh_fde *fde)
{
    struct eh_program run;
    run.writer = writer;
    run.cpu = writer->cpu;
    run.cie = cie;
    run.in = cie->program;
    run.at = run.end = fde->start;
    run.remembered_count = 0;
    jscope_cfi_state_clear(&run.state);
    jscope_cfi_state_clear(&run.initial);
    while (jscope_eh_more(&run.in))
        eh_program_step(&run);
    if (run.in.fault)
        return run.in.fault;

    jscope_cfi_state_copy(&run.initial, &run.state);
    run.in = fde->program;
    run.end += fde->length;
    struct jscope_frame frame = eh_program_frame(writer->range, cie, fde);
    jscope_cfi_frame_begin(writer, &frame);
    /* What follows the code in a block's FDE concerns other functions. */
    uint64_t stop = writer->range->code_start + frame.offset + frame.length;
    while (jscope_eh_more(&run.in) && (run.at < stop || stop == run.end))
        eh_program_step(&run);
    eh_program_advance(&run, run.end - run.at);
    jscope_cfi_frame_end(writer);
    return run.in.fault;
}
