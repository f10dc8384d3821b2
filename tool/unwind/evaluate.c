/* Applies a rule to a frame. Expressions are those of DWARF 5, section 2.5, without branches. */
#include <dwarf.h>
#include <string.h>

#include "unwind/rules.h"

#define OPERANDS_MAX 32
#define PLAUSIBLE_STACK (UINT64_C(8) << 20)

struct operands {
    uint64_t values[OPERANDS_MAX];
    size_t count;
};

static bool read_word(struct unwind_state *state, uint64_t address, uint64_t *value)
{
    uint64_t at = address - state->stack_start;
    if (at >= state->stack_size || state->stack_size - at < sizeof *value) {
        state->ran_off |= at < PLAUSIBLE_STACK;
        return false;
    }
    memcpy(value, state->stack + at, sizeof *value);
    return true;
}

static bool read_register(const struct unwind_state *state, uint64_t number, uint64_t offset,
                          uint64_t *value)
{
    if (number >= UNWIND_REGISTERS || !(state->known >> number & 1))
        return false;
    *value = state->registers[number] + offset;
    return true;
}

/* Operations that take nothing from the stack of operands. */
static bool produce(const struct unwind_state *state, const Dwarf_Op *op, uint64_t cfa,
                    uint64_t *value)
{
    if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
        return read_register(state, op->atom - (unsigned)DW_OP_breg0, op->number, value);
    if (op->atom == DW_OP_bregx)
        return read_register(state, op->number, op->number2, value);
    if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
        *value = op->atom - (unsigned)DW_OP_lit0;
    else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
        *value = op->number;
    else if (op->atom == DW_OP_call_frame_cfa)
        *value = cfa;
    else
        return false;
    return true;
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
    int64_t a = (int64_t)*left, b = (int64_t)right;
    /* clang-format off */
    switch (atom) {
    case DW_OP_plus:  *left += right; break;
    case DW_OP_minus: *left -= right; break;
    case DW_OP_mul:   *left *= right; break;
    case DW_OP_and:   *left &= right; break;
    case DW_OP_or:    *left |= right; break;
    case DW_OP_xor:   *left ^= right; break;
    case DW_OP_shl:   *left = right < 64 ? *left << right : 0; break;
    case DW_OP_shr:   *left = right < 64 ? *left >> right : 0; break;
    case DW_OP_eq:    *left = a == b; break;
    case DW_OP_ne:    *left = a != b; break;
    case DW_OP_lt:    *left = a < b; break;
    case DW_OP_le:    *left = a <= b; break;
    case DW_OP_gt:    *left = a > b; break;
    case DW_OP_ge:    *left = a >= b; break;
    case DW_OP_drop:  break;
    default:          return false;
    }
    /* clang-format on */
    return true;
}

static bool execute(struct unwind_state *state, const Dwarf_Op *op, uint64_t cfa,
                    struct operands *operands)
{
    if (operands->count == OPERANDS_MAX)
        return false;
    uint64_t *vacant = &operands->values[operands->count];
    if (produce(state, op, cfa, vacant)) {
        operands->count++;
        return true;
    }
    if (operands->count == 0)
        return false;
    uint64_t *top = vacant - 1;
    switch (op->atom) {
    case DW_OP_deref:
        return read_word(state, *top, top);
    case DW_OP_plus_uconst:
        *top += op->number;
        return true;
    case DW_OP_dup:
        *vacant = *top;
        operands->count++;
        return true;
    default:
        return --operands->count > 0 && combine(op->atom, top - 1, *top);
    }
}

static bool evaluate(struct unwind_state *state, const struct unwind_step *step, uint64_t cfa,
                     uint64_t *value)
{
    struct operands operands = {0};
    for (size_t i = 0; i < step->op_count; i++) {
        if (!execute(state, &step->ops[i], cfa, &operands))
            return false;
    }
    if (operands.count > 0)
        *value = operands.values[operands.count - 1];
    return operands.count > 0;
}

static bool take_step(struct unwind_state *state, const struct unwind_step *step, uint64_t cfa,
                      uint64_t *value)
{
    uint64_t address;
    switch (step->how) {
    case UNWIND_SAVED_AT:
        address = cfa + (uint64_t)step->offset;
        /* In an epilogue the tables still point at slots that have been popped. */
        if (state->stack_start - address - 1 < 512)
            return read_register(state, step->target, 0, value);
        return read_word(state, address, value);
    case UNWIND_VALUE:
        *value = cfa + (uint64_t)step->offset;
        return true;
    case UNWIND_REGISTER_PLUS:
        return read_register(state, step->base, (uint64_t)step->offset, value);
    case UNWIND_EXPRESSION:
        return evaluate(state, step, cfa, value);
    default:
        return evaluate(state, step, cfa, &address) && read_word(state, address, value);
    }
}

bool unwind_apply(const struct unwind_cpu *cpu, const struct unwind_rule *rule,
                  struct unwind_state *callee, struct unwind_state *caller)
{
    uint64_t cfa, pc;
    if (!take_step(callee, &rule->cfa, 0, &cfa))
        return false;
    *caller = *callee;
    caller->registers[cpu->sp] = cfa;
    for (size_t i = 0; i < rule->step_count; i++) {
        const struct unwind_step *step = &rule->steps[i];
        uint64_t bit = UINT64_C(1) << step->target;
        bool found = take_step(callee, step, cfa, &caller->registers[step->target]);
        caller->known = found ? caller->known | bit : caller->known & ~bit;
    }
    if (!read_register(caller, rule->return_register, 0, &pc))
        return false;
    caller->registers[cpu->pc] = pc & cpu->address_mask;
    return caller->known >> cpu->sp & 1;
}
