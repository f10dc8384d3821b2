/* The few instructions that the compiler needs. Each CPU has one file that encodes them. */
#ifndef MINIJIT_CPU_H
#define MINIJIT_CPU_H

#include <jitscope.h>

#include "program.h"

/* The frame pointer is not here: only cpu_enter and cpu_leave touch it. */
enum reg {
    ARG0, /* as in the C calling convention */
    ARG1,
    ARG2,
    ARG3,
    LOCAL0, /* calls preserve these four and VM */
    LOCAL1,
    LOCAL2,
    LOCAL3,
    VM,  /* points to the struct vm */
    ACC, /* the left operand, and every result */
    SP,
};

enum {
    LOCAL_COUNT = VM - LOCAL0
};

struct assembler {
    uint8_t *bytes;
    size_t size;
    struct jitscope_notes *notes;
};

/* On both CPUs and in both tiers, from the caller's stack pointer down: the return address, a
 * word for the frame pointer, the saved registers, and the slots. */
struct frame {
    bool has_pointer;
    int saved;    /* how many registers, from LOCAL0 on */
    int32_t size; /* of all that; a multiple of 16 */
};

enum condition {
    ALWAYS,
    IF_ZERO,
    IF_NOT_ZERO
}; /* of ACC */

extern const char cpu_name[];

void cpu_move(struct assembler *as, enum reg to, enum reg from);
void cpu_constant(struct assembler *as, enum reg to, int64_t value);
void cpu_load(struct assembler *as, enum reg to, enum reg base, int32_t offset);
void cpu_store(struct assembler *as, enum reg base, int32_t offset, enum reg from);

/* ACC = ACC op ARG1. It may change ARG2 and ARG3. A divisor must not be 0. */
void cpu_binary(struct assembler *as, enum opcode op);

/* Gives a handle with which cpu_link sets the jump's target. */
size_t cpu_jump(struct assembler *as, enum condition condition);
void cpu_link(struct assembler *as, size_t jump, size_t target);

/* Calls the address in ACC. */
void cpu_call(struct assembler *as);

/* Make the frame, and drop it and return ACC. Both describe each step in the notes. */
void cpu_enter(struct assembler *as, const struct frame *frame);
void cpu_leave(struct assembler *as, const struct frame *frame);

/* The register's number in frame notes. */
uint32_t cpu_note_number(enum reg reg);

/* assembler.c: the parts that are the same on every CPU. */
void put_bytes(struct assembler *as, const void *bytes, size_t size);
struct frame begin_frame(struct assembler *as, bool has_pointer, int saved, int slots);
void end_frame(struct assembler *as, const struct frame *frame);
void free_assembler(struct assembler *as);

#endif
