/* Copies a function's IR for one tier, and expands the calls that the profile shows to be hot. */
#include "vm.h"

enum {
    MAX_DEPTH = 3,
    MAX_CALLEE_LENGTH = 60,
    MAX_BODY_LENGTH = 400
};

struct inliner {
    struct vm *vm;
    struct jitscope_notes *notes;
    bool inlines, counts;
    struct body body;
};

/* One copy of a function: the one being compiled, or a callee inside it. */
struct copy {
    int depth, first_slot;
    int exit_label; /* where a callee's returns go, with the result in its first slot */
    uint32_t inlined;
};

static void expand(struct inliner *in, int function, const struct copy *copy);

static void append(struct inliner *in, const struct instruction *instruction)
{
    struct body *body = &in->body;
    body->code = grow(body->code, (size_t)body->length, 1, sizeof *body->code);
    body->code[body->length++] = *instruction;
    if (body->slots <= instruction->to)
        body->slots = instruction->to + 1;
}

/* Appends a new instruction with the source position of `model`. */
static void append_like(struct inliner *in, const struct instruction *model, enum opcode op, int to,
                        int a, int64_t value)
{
    struct instruction instruction = *model;
    instruction.op = op;
    instruction.to = to;
    instruction.a = a;
    instruction.b = op == OP_EQ ? to : NO_SLOT;
    instruction.value = value;
    append(in, &instruction);
}

static bool should_inline(const struct inliner *in, const struct instruction *call, int callee,
                          int depth)
{
    const struct vm *vm = in->vm;
    const struct function *function = &vm->program.functions[callee];
    bool fits = function->length <= MAX_CALLEE_LENGTH && in->body.length < MAX_BODY_LENGTH &&
                call->to + function->slots < MAX_SLOTS && depth < MAX_DEPTH;
    bool hot = vm->states[call->function].counts[call->block] >= HOT_COUNT / 4;
    if (!in->inlines || !(hot || vm->always_optimise) || function->parameters != call->arguments)
        return false;
    if (fits && callee != call->function)
        return true;
    struct jitscope_compiler_event event = {
        .size = sizeof event,
        .kind = JITSCOPE_COMPILE_FAILED,
        .name = vm->program.functions[call->function].name,
        .reason = callee == call->function ? "a recursive call is not inlined"
                                           : "the callee is too large to inline",
        .file = vm->program.file,
        .line = call->at.line,
        .column = call->at.column,
    };
    jitscope_add_event(vm->scope, &event);
    return false;
}

/* The arguments are on top of the caller's slots, so they become the callee's first slots. */
static void inline_call(struct inliner *in, const struct instruction *call, int callee, int depth,
                        int exit_label)
{
    const struct program *program = &in->vm->program;
    struct copy copy = {
        .depth = depth + 1,
        .first_slot = call->to,
        .exit_label = exit_label,
        .inlined = jitscope_notes_call(in->notes, call->inlined, program->functions[callee].name,
                                       program->file, call->at.line, call->at.column),
    };
    expand(in, callee, &copy);
    in->vm->stats.inlined++;
}

static void expand_direct_call(struct inliner *in, const struct instruction *call, int depth)
{
    if (!should_inline(in, call, (int)call->value, depth)) {
        append(in, call);
        return;
    }
    int done = in->body.labels++;
    inline_call(in, call, (int)call->value, depth, done);
    append_like(in, call, OP_LABEL, NO_SLOT, NO_SLOT, done);
}

/* Inlines each frequent target behind a test of the callee; the others get the real call. */
static void expand_indirect_call(struct inliner *in, const struct instruction *call, int depth)
{
    int targets[MAX_TARGETS];
    int count = in->inlines ? profile_targets(in->vm, call, targets) : 0;
    int done = in->body.labels++;
    int test = call->to + call->arguments;
    for (int i = 0; i < count; i++) {
        if (!should_inline(in, call, targets[i], depth))
            continue;
        int other = in->body.labels++;
        append_like(in, call, OP_CONST, test, NO_SLOT, targets[i]);
        append_like(in, call, OP_EQ, test, call->a, 0);
        append_like(in, call, OP_JUMP_UNLESS, NO_SLOT, test, other);
        inline_call(in, call, targets[i], depth, done);
        append_like(in, call, OP_LABEL, NO_SLOT, NO_SLOT, other);
    }
    append(in, call);
    append_like(in, call, OP_LABEL, NO_SLOT, NO_SLOT, done);
}

static int shift_slot(int slot, const struct copy *copy)
{
    return slot == NO_SLOT ? NO_SLOT : copy->first_slot + slot;
}

static void expand(struct inliner *in, int function, const struct copy *copy)
{
    const struct program *program = &in->vm->program;
    const struct function *source = &program->functions[function];
    int first_label = in->body.labels;
    in->body.labels += source->labels;
    profile_read_counts(in->vm, function);

    for (int i = 0; i < source->length; i++) {
        struct instruction next = program->code[source->first + i];
        next.to = shift_slot(next.to, copy);
        next.a = shift_slot(next.a, copy);
        next.b = shift_slot(next.b, copy);
        next.inlined = copy->inlined;
        if (next.op == OP_LABEL || next.op == OP_JUMP || next.op == OP_JUMP_UNLESS)
            next.value += first_label;
        bool is_count =
            next.op == OP_COUNT || next.op == OP_RECORD_TARGET || next.op == OP_RECORD_DIVISOR;

        if (next.op == OP_CALL) {
            expand_direct_call(in, &next, copy->depth);
        } else if (next.op == OP_CALL_INDIRECT) {
            expand_indirect_call(in, &next, copy->depth);
        } else if (next.op == OP_RETURN && copy->depth > 0) {
            append_like(in, &next, OP_MOVE, copy->first_slot, next.a, 0);
            append_like(in, &next, OP_JUMP, NO_SLOT, NO_SLOT, copy->exit_label);
        } else if (in->counts || !is_count) {
            append(in, &next);
        }
    }
}

struct body expand_function(struct vm *vm, int function, enum tier tier,
                            struct jitscope_notes *notes)
{
    struct inliner in = {
        .vm = vm,
        .notes = notes,
        .inlines = tier != TIER_BASELINE,
        .counts = tier == TIER_BASELINE || (tier == TIER_OPTIMISED && vm->exact),
        .body.slots = vm->program.functions[function].slots,
    };
    expand(&in, function, &(struct copy){0});
    return in.body;
}
