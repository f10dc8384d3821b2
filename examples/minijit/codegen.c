/* Turns IR into machine code, and notes the source line, inlined call and IR of each piece. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "vm.h"

static const char *const tier_names[TIER_COUNT] = {"Baseline", "Optimised", "AOT"};

static const char *const opcode_names[OPCODE_COUNT] = {
    "add",
    "sub",
    "mul",
    "div",
    "mod",
    "and",
    "or",
    "xor",
    "shl",
    "shr",
    "eq",
    "ne",
    "lt",
    "le",
    "gt",
    "ge",
    "const",
    "move",
    "label",
    "jump",
    "jump_unless",
    "call",
    "call_indirect",
    "return",
    "print",
    "count",
    "record_target",
    "record_divisor",
    "enter",
    "leave",
};

struct generator {
    struct vm *vm;
    enum tier tier;
    struct body body;
    struct assembler *as;
    int locals[LOCAL_COUNT]; /* the slots that live in registers */
    int local_count;
    size_t *label_offsets; /* the one after the body's own labels is the exit */
    size_t *jumps;         /* by instruction, for those that jump to a label */
};

/* ---- Notes ---- */

void report_opcodes(struct jitscope *scope)
{
    for (int tier = 0; tier < TIER_COUNT; tier++)
        jitscope_add_opcodes(scope, tier_names[tier], opcode_names, OPCODE_COUNT);
}

static void format_operands(const struct generator *g, const struct instruction *ins,
                            char text[static 128])
{
    const int slots[] = {ins->to, ins->a, ins->b};
    char *end = text;
    for (int i = 0; i < 3; i++)
        if (slots[i] != NO_SLOT)
            end += sprintf(end, "v%d, ", slots[i]);
    if (ins->op == OP_CONST)
        sprintf(end, "%" PRId64, ins->value);
    else if (ins->op == OP_JUMP || ins->op == OP_JUMP_UNLESS)
        sprintf(end, "L%" PRId64, ins->value);
    else if (ins->op == OP_CALL)
        sprintf(end, "%s", g->vm->program.functions[ins->value].name);
    else if (end > text)
        end[-2] = '\0';
}

/* Says what the code from here on is. jitscope drops at once whatever nobody wants. */
static void note(const struct generator *g, enum opcode op, struct position at, uint32_t inlined,
                 const char *operands)
{
    const struct assembler *as = g->as;
    jitscope_notes_line(as->notes, as->size, g->vm->program.file, at.line, at.column);
    jitscope_notes_inlined(as->notes, as->size, inlined);
    jitscope_notes_op(as->notes, as->size, op, operands);
}

static void note_instruction(const struct generator *g, const struct instruction *ins)
{
    char operands[128] = "";
    if (jitscope_wants(g->vm->scope) & JITSCOPE_OPERANDS)
        format_operands(g, ins, operands);
    note(g, ins->op, ins->at, ins->inlined, operands[0] ? operands : NULL);
}

/* ---- Slots ---- */

/* Gives the registers to the slots that are read most often. */
static void choose_locals(struct generator *g)
{
    uint64_t reads[MAX_SLOTS] = {0};
    for (int i = 0; i < g->body.length; i++) {
        const struct instruction *ins = &g->body.code[i];
        uint64_t runs = g->vm->states[ins->function].counts[ins->block] + 1;
        if (ins->a != NO_SLOT)
            reads[ins->a] += runs;
        if (ins->b != NO_SLOT)
            reads[ins->b] += runs;
    }
    while (g->local_count < LOCAL_COUNT) {
        int best = 0;
        for (int slot = 1; slot < MAX_SLOTS; slot++)
            best = reads[slot] > reads[best] ? slot : best;
        if (reads[best] == 0)
            break;
        g->locals[g->local_count++] = best;
        reads[best] = 0;
    }
}

/* The slot's register, or SP if it lives in the frame. */
static enum reg home_of(const struct generator *g, int slot)
{
    for (int i = 0; i < g->local_count; i++)
        if (g->locals[i] == slot)
            return (enum reg)(LOCAL0 + i);
    return SP;
}

static void load(const struct generator *g, enum reg to, int slot)
{
    if (home_of(g, slot) == SP)
        cpu_load(g->as, to, SP, 8 * slot);
    else
        cpu_move(g->as, to, home_of(g, slot));
}

static void store(const struct generator *g, int slot, enum reg from)
{
    if (home_of(g, slot) == SP)
        cpu_store(g->as, SP, 8 * slot, from);
    else
        cpu_move(g->as, home_of(g, slot), from);
}

/* ---- Instructions ---- */

/* The stub's helper gets the instruction, and the value in ARG2. */
static void call_stub(struct assembler *as, enum stub stub, int origin)
{
    cpu_constant(as, ARG1, origin);
    cpu_load(as, ACC, VM, (int32_t)(offsetof(struct vm, stubs) + 8 * stub));
    cpu_call(as);
}

static void call_stub_if_zero(struct assembler *as, enum stub stub, int origin)
{
    size_t skip = cpu_jump(as, IF_NOT_ZERO);
    call_stub(as, stub, origin);
    cpu_link(as, skip, as->size);
}

static void emit_binary(const struct generator *g, const struct instruction *ins)
{
    if (ins->op == OP_DIV || ins->op == OP_MOD) {
        load(g, ACC, ins->b);
        call_stub_if_zero(g->as, STUB_DIVISION_BY_ZERO, ins->origin);
    }
    load(g, ACC, ins->a);
    load(g, ARG1, ins->b);
    cpu_binary(g->as, ins->op);
}

static void emit_call(const struct generator *g, const struct instruction *call)
{
    struct assembler *as = g->as;
    if (call->op == OP_CALL) {
        int32_t callee = (int32_t)call->value;
        cpu_load(as, ACC, VM, (int32_t)offsetof(struct vm, table.leaves) + callee / LEAF_SIZE * 8);
        cpu_load(as, ACC, ACC, callee % LEAF_SIZE * 8);
        call_stub_if_zero(as, STUB_RESOLVE, call->origin);
    } else {
        load(g, ARG2, call->a);
        call_stub(as, STUB_RESOLVE, call->origin);
    }
    for (int i = 0; i < call->arguments; i++)
        load(g, (enum reg)(ARG0 + i), call->to + i);
    cpu_call(as);
}

/* Generated code increments the profile's counter itself. */
static void emit_count(const struct generator *g, const struct instruction *ins)
{
    struct assembler *as = g->as;
    cpu_constant(as, ARG0, (intptr_t)&g->vm->states[ins->function].counters[ins->block]);
    cpu_load(as, ACC, ARG0, 0);
    cpu_constant(as, ARG1, 1);
    cpu_binary(as, OP_ADD);
    cpu_store(as, ARG0, 0, ACC);
    if (g->tier == TIER_BASELINE) {
        cpu_constant(as, ARG1, HOT_COUNT - 1);
        cpu_binary(as, OP_AND);
        call_stub_if_zero(as, STUB_HOT, ins->origin);
    }
}

static void emit_instruction(const struct generator *g, int index)
{
    const struct instruction *ins = &g->body.code[index];
    switch (ins->op) {
    case OP_CONST:
        cpu_constant(g->as, ACC, ins->value);
        break;
    case OP_MOVE:
        load(g, ACC, ins->a);
        break;
    case OP_LABEL:
        g->label_offsets[ins->value] = g->as->size;
        break;
    case OP_JUMP:
    case OP_JUMP_UNLESS:
    case OP_RETURN:
        if (ins->a != NO_SLOT)
            load(g, ACC, ins->a);
        g->jumps[index] = cpu_jump(g->as, ins->op == OP_JUMP_UNLESS ? IF_ZERO : ALWAYS);
        break;
    case OP_CALL:
    case OP_CALL_INDIRECT:
        emit_call(g, ins);
        break;
    case OP_COUNT:
        emit_count(g, ins);
        break;
    case OP_PRINT:
    case OP_RECORD_TARGET:
    case OP_RECORD_DIVISOR:
        load(g, ARG2, ins->a);
        call_stub(g->as, ins->op == OP_PRINT ? STUB_PRINT : STUB_RECORD, ins->origin);
        break;
    default:
        emit_binary(g, ins);
    }
    if (ins->to != NO_SLOT)
        store(g, ins->to, ACC);
}

/* ---- Functions ---- */

static struct frame emit_entry(const struct generator *g, const struct function *function)
{
    struct assembler *as = g->as;
    note(g, OP_ENTER, function->at, 0, NULL);
    struct frame frame = begin_frame(as, g->tier != TIER_OPTIMISED, g->local_count, g->body.slots);
    for (int i = 0; i < function->parameters; i++)
        store(g, i, (enum reg)(ARG0 + i));

    cpu_move(as, ACC, SP);
    cpu_load(as, ARG1, VM, offsetof(struct vm, stack_limit));
    cpu_binary(as, OP_GT);
    call_stub_if_zero(as, STUB_STACK_OVERFLOW, function->first);
    return frame;
}

static void emit_body(struct generator *g)
{
    const struct body *body = &g->body;
    g->label_offsets = allocate((size_t)body->labels + 1, sizeof *g->label_offsets);
    g->jumps = allocate((size_t)body->length, sizeof *g->jumps);
    for (int i = 0; i < body->length; i++) {
        note_instruction(g, &body->code[i]);
        emit_instruction(g, i);
    }
    g->label_offsets[body->labels] = g->as->size;

    for (int i = 0; i < body->length; i++) {
        const struct instruction *ins = &body->code[i];
        if (ins->op == OP_JUMP || ins->op == OP_JUMP_UNLESS)
            cpu_link(g->as, g->jumps[i], g->label_offsets[ins->value]);
        else if (ins->op == OP_RETURN)
            cpu_link(g->as, g->jumps[i], g->label_offsets[body->labels]);
    }
    free(g->label_offsets);
    free(g->jumps);
}

struct compiled compile_function(struct vm *vm, int number, enum tier tier)
{
    const struct function *function = &vm->program.functions[number];
    struct assembler as = {.notes = jitscope_notes_new(vm->scope)};
    struct generator g = {.vm = vm, .tier = tier, .as = &as};
    g.body = expand_function(vm, number, tier, as.notes);
    if (tier != TIER_BASELINE)
        choose_locals(&g);

    struct frame frame = emit_entry(&g, function);
    emit_body(&g);
    struct position end = function->blocks[0].end;
    note(&g, OP_LEAVE, (struct position){end.line, end.column - 1}, 0, NULL);
    end_frame(&as, &frame);
    free(g.body.code);

    struct jitscope_code description = {
        .size = sizeof description,
        .length = as.size,
        .name = function->name,
        .tier = tier_names[tier],
        .kind = JITSCOPE_KIND_FUNCTION,
        .file = vm->program.file,
        .line = function->at.line,
        .column = function->at.column,
        .notes = as.notes,
    };
    return (struct compiled){as, number, frame.size, description};
}
