#include "runtime/jvm/rules.h"

#include "base/index.h"

/* How many instructions may pass between two that move sp, within one prologue, epilogue or call
 * sequence. */
enum {
    COMPILED_QUIET = 8,
    INTERPRETER_QUIET = 24
};

/* For a frame of that size at `sp`. One of 8 bytes is a bare return address. */
static struct jvm_rule rule_at(const struct lookahead *state, struct term sp, uint64_t frame_bytes)
{
    struct term end = term_add(sp, frame_bytes);
    struct term fp = frame_bytes > 8 ? lookahead_load(state, term_add(end, -UINT64_C(16)))
                                     : state->registers[WALK_FP];
    return (struct jvm_rule){JVM_RULE_CALLER, lookahead_load(state, term_add(end, -UINT64_C(8))),
                             end, fp};
}

struct jvm_rule jvm_rule_for_frame(enum walk_register base, uint64_t frame_bytes)
{
    struct term end = term_add(term_register(base), frame_bytes);
    return (struct jvm_rule){JVM_RULE_CALLER, term_load(term_add(end, -UINT64_C(8))), end,
                             term_load(term_add(end, -UINT64_C(16)))};
}

/* Where sp comes to rest, the frame is complete. A jump is either within a complete frame, where
 * sp is a multiple of 16, or a tail call. */
static struct jvm_rule compiled_rule(const struct memory *memory, const struct jvm_blob *blob,
                                     struct walk *walk)
{
    struct lookahead state;
    lookahead_run(
        memory, walk->registers[WALK_PC],
        &(struct lookahead_limits){blob->code, COMPILED_QUIET, .quiet_from = blob->frame_complete},
        &state);
    uint64_t sp = 0;
    if (!term_evaluate(state.registers[WALK_SP], walk, &sp))
        return (struct jvm_rule){.kind = JVM_RULE_NONE};
    bool has_frame = state.end != AHEAD_RETURN && blob->frame_bytes && sp % 16 == 0;
    return rule_at(&state, state.registers[WALK_SP], has_frame ? blob->frame_bytes : 8);
}

/* The interpreter and the adapters between it and compiled code move arguments on the stack, and
 * pass the caller's own sp in r13. */
static struct jvm_rule with_sender_sp(struct jvm_rule rule, const struct lookahead *state,
                                      enum jvm_rule_kind kind)
{
    rule.kind = kind;
    rule.sp = state->registers[WALK_R13];
    return rule;
}

static struct jvm_rule stub_rule(const struct memory *memory, const struct jvm_blob *blob,
                                 uint64_t pc)
{
    struct lookahead state;
    lookahead_run(memory, pc,
                  &(struct lookahead_limits){blob->code, UINT32_MAX, .stop_at_enter = true},
                  &state);
    if (state.end == AHEAD_LOST)
        return (struct jvm_rule){.kind = JVM_RULE_NONE};
    struct jvm_rule rule =
        rule_at(&state, state.registers[WALK_SP], state.end == AHEAD_ENTER ? 16 : 8);
    if (state.end == AHEAD_JUMP_REGISTER && strncmp(blob->name, "I2C/C2I", 7) == 0)
        return with_sender_sp(rule, &state, JVM_RULE_CALLER);
    return rule;
}

/* Before a method's frame is built, the path leads to `mov rbp, rsp`, or else to the stub for a
 * stack overflow. After it is taken down, the path leads to a jump to the return address. */
static struct jvm_rule interpreter_rule(const struct memory *memory, const struct jvm_blob *blob,
                                        uint64_t pc)
{
    struct lookahead state;
    lookahead_run(memory, pc,
                  &(struct lookahead_limits){blob->code, INTERPRETER_QUIET, .stop_at_call = true,
                                             .stop_at_enter = true},
                  &state);
    struct term sp = state.registers[WALK_SP], fp = state.registers[WALK_FP];
    bool same_fp = term_equal(fp, term_register(WALK_FP));
    if (state.end == AHEAD_ENTER || (state.end == AHEAD_JUMP_OUT && same_fp))
        return with_sender_sp(rule_at(&state, sp, state.end == AHEAD_ENTER ? 16 : 8), &state,
                              JVM_RULE_ENTERING);
    if (state.end == AHEAD_JUMP_REGISTER && same_fp)
        return (struct jvm_rule){JVM_RULE_CALLER, state.target, sp, fp};
    return (struct jvm_rule){.kind = JVM_RULE_NONE};
}

struct jvm_rule jvm_rules_find(struct jvm_rules *rules, const struct memory *memory,
                               const struct jvm_blob *blob, struct walk *walk)
{
    uint64_t pc = walk->registers[WALK_PC];
    size_t slot = hash_word(0, pc) % JVM_CACHED_RULES;
    if (rules->slots[slot].pc != pc || rules->slots[slot].serial != blob->serial) {
        rules->slots[slot].pc = pc;
        rules->slots[slot].serial = blob->serial;
        rules->slots[slot].rule = blob->kind == JVM_COMPILED ? compiled_rule(memory, blob, walk)
                                  : blob->kind == JVM_STUB   ? stub_rule(memory, blob, pc)
                                                             : interpreter_rule(memory, blob, pc);
    }
    return rules->slots[slot].rule;
}
