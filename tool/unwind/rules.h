/* What the parts of the unwinder share. Others use unwind.h. Registers have their DWARF numbers. */
#ifndef TOOL_UNWIND_RULES_H
#define TOOL_UNWIND_RULES_H

#include <elfutils/libdw.h>

#include "unwind/unwind.h"

#define UNWIND_REGISTERS 33

struct unwind_cpu {
    uint16_t machine;
    uint8_t register_count, pc, sp, fp;
    uint8_t perf_number[UNWIND_REGISTERS];
    uint64_t address_mask; /* removes a return address's signature */

    /* The kernel's signal frame, for C libraries that have no tables for it. */
    uint8_t sigreturn[9], sigreturn_size;
    uint16_t context_offset;
    uint8_t context_order[UNWIND_REGISTERS];
};

/* The registers of one frame, and the copy of the stack. */
struct unwind_state {
    uint64_t registers[UNWIND_REGISTERS];
    uint64_t known; /* a bit for each register */
    const uint8_t *stack;
    uint64_t stack_start, stack_size;
    bool ran_off; /* a read went past the end of the copy */
};

enum unwind_how {
    UNWIND_SAVED_AT,      /* in memory at CFA + offset */
    UNWIND_VALUE,         /* is CFA + offset */
    UNWIND_REGISTER_PLUS, /* is `base` + offset */
    UNWIND_EXPRESSION,    /* is the result of `ops` */
    UNWIND_EXPRESSION_AT  /* in memory at that result */
};

/* How to get one value of the caller. */
struct unwind_step {
    uint8_t how, target, base, op_count;
    union {
        int64_t offset;
        Dwarf_Op *ops;
    };
};

/* How to get from a frame to its caller's. Registers with no step keep their values. */
struct unwind_rule {
    bool is_outermost, is_signal;
    uint8_t return_register, step_count;
    struct unwind_step cfa;
    const struct unwind_step *steps;
};

/* Room for a rule that is being made. */
struct unwind_draft {
    struct unwind_rule rule;
    struct unwind_step steps[UNWIND_REGISTERS];
};

/* unwind_cpu.c */
const struct unwind_cpu *unwind_cpu(uint16_t machine); /* or NULL */
void unwind_signal_rule(const struct unwind_cpu *cpu, struct unwind_draft *draft);
/* For code with no tables that was interrupted at `pc`: true if it seems to have no frame yet. */
bool unwind_frameless_rule(const struct unwind_cpu *cpu, const struct unwind_place *place,
                           uint64_t pc, struct unwind_draft *draft);
void unwind_frame_pointer_rule(const struct unwind_cpu *cpu, const struct unwind_place *place,
                               struct unwind_draft *draft);

/* unwind_tables.c: the cached rule for an address, or NULL if no table covers it. */
const struct unwind_rule *unwind_table_rule(struct unwinder *unwinder, const struct unwind_cpu *cpu,
                                            const struct unwind_place *place, uint64_t address);

/* roots.c: whether native code that has no tables is the outermost of its thread. */
bool unwind_is_root(const struct unwind_place *place);

/* unwind_evaluate.c: gives the caller's state, or false if it has no stack or return address. */
bool unwind_apply(const struct unwind_cpu *cpu, const struct unwind_rule *rule,
                  struct unwind_state *callee, struct unwind_state *caller);

#endif
