#include "runtime/jvm/lookahead.h"

#include <Zydis/Zydis.h>

#include "base/number.h"

enum {
    ALIGNED = WALK_PC, /* a base: sp after it was rounded down. Pushes and pops still pair up */
    UNKNOWN,
    MOST_INSTRUCTIONS = 3000,
    MOST_BRANCHES = 64,
    WINDOW_BYTES = 256
};

static const struct term unknown = {.base = UNKNOWN};

struct instruction {
    ZydisDecodedInstruction is;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* The path that is being followed. */
struct path {
    const struct memory *memory;
    const struct lookahead_limits *limits;
    ZydisDecoder decoder;
    uint64_t pc;
    struct range window;
    uint8_t bytes[WINDOW_BYTES];
    uint64_t passed[MOST_BRANCHES]; /* the branches that were last not taken */
    size_t passed_count;
};

/* ---- Terms ---- */

struct term term_register(enum walk_register which)
{
    return (struct term){.base = (uint16_t)which};
}

struct term term_load(struct term address)
{
    if (address.base >= ALIGNED || address.loads == LOOKAHEAD_LOADS)
        return unknown;
    address.loads++;
    return address;
}

struct term term_add(struct term term, uint64_t offset)
{
    term.offsets[term.loads] += (uint32_t)offset;
    return term;
}

bool term_equal(struct term one, struct term other)
{
    return one.base != UNKNOWN && memcmp(&one, &other, sizeof one) == 0;
}

bool term_evaluate(struct term term, struct walk *walk, uint64_t *value)
{
    if (term.base >= ALIGNED)
        return false;
    *value = walk->registers[term.base];
    for (size_t i = 0; i <= term.loads; i++) {
        if (i > 0 && !walk_read(walk, *value, value))
            return false;
        *value += (uint64_t)(int32_t)term.offsets[i];
    }
    return true;
}

/* ---- Memory and registers ---- */

struct term lookahead_load(const struct lookahead *state, struct term address)
{
    for (size_t age = 1; age <= number_min(state->store_count, LOOKAHEAD_STORES); age++) {
        size_t slot = (state->store_count - age) % LOOKAHEAD_STORES;
        if (term_equal(state->stores[slot].address, address))
            return state->stores[slot].value;
    }
    return term_load(address);
}

static void store(struct lookahead *state, struct term address, struct term value)
{
    if (address.base == UNKNOWN)
        return;
    size_t slot = state->store_count++ % LOOKAHEAD_STORES;
    state->stores[slot].address = address;
    state->stores[slot].value = value;
}

/* The general register that holds a register of any width, or NULL. */
static struct term *slot_of(struct lookahead *state, ZydisRegister which)
{
    static const uint8_t numbers[] = {WALK_RAX, WALK_RCX, WALK_RDX, WALK_RBX, WALK_SP,  WALK_FP,
                                      WALK_RSI, WALK_RDI, WALK_R8,  WALK_R9,  WALK_R10, WALK_R11,
                                      WALK_R12, WALK_R13, WALK_R14, WALK_R15};
    which = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, which);
    bool is_general = which >= ZYDIS_REGISTER_RAX && which <= ZYDIS_REGISTER_R15;
    return is_general ? &state->registers[numbers[which - ZYDIS_REGISTER_RAX]] : NULL;
}

static struct term address_of(struct lookahead *state, const ZydisDecodedOperand *operand)
{
    const struct term *base = slot_of(state, operand->mem.base);
    if (!base || operand->mem.index != ZYDIS_REGISTER_NONE)
        return unknown;
    return term_add(*base, (uint64_t)operand->mem.disp.value);
}

static struct term get(struct lookahead *state, const ZydisDecodedOperand *operand)
{
    if (operand->size != 64)
        return unknown;
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return lookahead_load(state, address_of(state, operand));
    const struct term *slot =
        operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? slot_of(state, operand->reg.value) : NULL;
    return slot ? *slot : unknown;
}

static void set(struct lookahead *state, const ZydisDecodedOperand *operand, struct term value)
{
    struct term *slot =
        operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? slot_of(state, operand->reg.value) : NULL;
    if (slot)
        *slot = operand->size == 64 ? value : unknown;
    else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && value.base != UNKNOWN)
        store(state, address_of(state, operand), value);
}

static struct term pop(struct lookahead *state)
{
    struct term *sp = &state->registers[WALK_SP], value = lookahead_load(state, *sp);
    *sp = term_add(*sp, 8);
    return value;
}

static void push(struct lookahead *state, struct term value)
{
    struct term *sp = &state->registers[WALK_SP];
    *sp = term_add(*sp, -UINT64_C(8));
    if (value.base != UNKNOWN)
        store(state, *sp, value);
}

/* ---- Instructions ---- */

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister which)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == which;
}

/* Only what moves frames and return addresses about is followed. Other results are unknown. */
static void execute(struct lookahead *state, const struct instruction *instruction)
{
    const ZydisDecodedOperand *to = &instruction->operands[0], *from = &instruction->operands[1];
    ZydisMnemonic mnemonic = instruction->is.mnemonic;
    bool by_constant =
        instruction->is.operand_count > 1 && from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_PUSHFQ) {
        push(state, mnemonic == ZYDIS_MNEMONIC_PUSH ? get(state, to) : unknown);
    } else if (mnemonic == ZYDIS_MNEMONIC_POP) {
        set(state, to, pop(state));
    } else if (mnemonic == ZYDIS_MNEMONIC_POPFQ) {
        pop(state);
    } else if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
        state->registers[WALK_SP] = state->registers[WALK_FP];
        state->registers[WALK_FP] = pop(state);
    } else if (mnemonic == ZYDIS_MNEMONIC_MOV) {
        set(state, to, get(state, from));
    } else if (mnemonic == ZYDIS_MNEMONIC_LEA) {
        set(state, to, address_of(state, from));
    } else if (mnemonic == ZYDIS_MNEMONIC_ADD && by_constant) {
        set(state, to, term_add(get(state, to), from->imm.value.u));
    } else if (mnemonic == ZYDIS_MNEMONIC_SUB && by_constant) {
        set(state, to, term_add(get(state, to), -from->imm.value.u));
    } else if (mnemonic == ZYDIS_MNEMONIC_AND && is_register(to, ZYDIS_REGISTER_RSP)) {
        set(state, to, (struct term){.base = ALIGNED});
    } else if (mnemonic == ZYDIS_MNEMONIC_CALL) {
        state->registers[WALK_RAX] = unknown;
    } else {
        for (size_t i = 0; i < instruction->is.operand_count; i++)
            if (to[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
                set(state, &to[i], unknown);
    }
}

static bool decode(struct path *path, struct instruction *instruction)
{
    struct range code = path->limits->code, *window = &path->window;
    uint64_t pc = path->pc;
    if (pc < code.start || pc >= code.end)
        return false;
    if (pc < window->start ||
        number_min(pc + ZYDIS_MAX_INSTRUCTION_LENGTH, code.end) > window->end) {
        *window = (struct range){pc, number_min(pc + WINDOW_BYTES, code.end)};
        if (!memory_read(path->memory, pc, path->bytes, window->end - pc))
            return false;
    }
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&path->decoder, path->bytes + (pc - window->start),
                                               window->end - pc, &instruction->is,
                                               instruction->operands));
}

/* A branch is passed and taken in turn, which gets out of a loop whichever end has its test. */
static bool takes_branch(struct path *path)
{
    for (size_t i = 0; i < path->passed_count; i++) {
        if (path->passed[i] == path->pc) {
            path->passed[i] = path->passed[--path->passed_count];
            return true;
        }
    }
    if (path->passed_count < MOST_BRANCHES)
        path->passed[path->passed_count++] = path->pc;
    return false;
}

/* False if the jump ends the path. */
static bool jump(struct path *path, struct lookahead *state, const ZydisDecodedOperand *target)
{
    if (target->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        path->pc += target->imm.value.u;
        if (path->pc >= path->limits->code.start && path->pc < path->limits->code.end)
            return true;
        state->end = AHEAD_JUMP_OUT;
    } else if (target->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        state->target = get(state, target);
        state->end = AHEAD_JUMP_REGISTER;
    } else {
        state->end = AHEAD_JUMP_MEMORY;
    }
    return false;
}

/* Follows one instruction. False if the path ends. */
static bool advance(struct path *path, struct lookahead *state)
{
    struct instruction instruction;
    if (!decode(path, &instruction))
        return false;
    const ZydisDecodedOperand *operands = instruction.operands;
    ZydisMnemonic mnemonic = instruction.is.mnemonic;
    path->pc += instruction.is.length;
    if (mnemonic == ZYDIS_MNEMONIC_RET)
        state->end = AHEAD_RETURN;
    if (mnemonic == ZYDIS_MNEMONIC_RET || mnemonic == ZYDIS_MNEMONIC_HLT ||
        (mnemonic == ZYDIS_MNEMONIC_CALL && path->limits->stop_at_call))
        return false;
    if (instruction.is.meta.category == ZYDIS_CATEGORY_COND_BR)
        return !takes_branch(path) || jump(path, state, operands);
    if (mnemonic == ZYDIS_MNEMONIC_JMP)
        return jump(path, state, operands);
    execute(state, &instruction);
    if (path->limits->stop_at_enter && mnemonic == ZYDIS_MNEMONIC_MOV &&
        is_register(&operands[0], ZYDIS_REGISTER_RBP) &&
        is_register(&operands[1], ZYDIS_REGISTER_RSP))
        state->end = AHEAD_ENTER;
    return state->end == AHEAD_LOST;
}

void lookahead_run(const struct memory *memory, uint64_t pc, const struct lookahead_limits *limits,
                   struct lookahead *state)
{
    struct path path = {.memory = memory, .limits = limits, .pc = pc};
    ZydisDecoderInit(&path.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    *state = (struct lookahead){.end = AHEAD_LOST, .target = unknown};
    for (int i = 0; i < WALK_PC; i++)
        state->registers[i] = term_register((enum walk_register)i);
    for (unsigned count = 0, quiet = 0; count < MOST_INSTRUCTIONS && quiet < limits->quiet;
         count++) {
        struct term before = state->registers[WALK_SP];
        if (!advance(&path, state))
            return;
        bool moved = memcmp(&before, &state->registers[WALK_SP], sizeof before) != 0;
        quiet = moved || path.pc < limits->quiet_from ? 0 : quiet + 1;
    }
}
