/* AArch64, with its standard calling convention. */
#include <string.h>

#include "cpu.h"

enum {
    X_ACC = 9,
    X_SCRATCH = 10,
    X_LR = 30,
    X_SP = 31
};

const char cpu_name[] = "aarch64";

static const uint32_t numbers[] = {0, 1, 2, 3, 19, 20, 21, 22, 23, X_ACC, X_SP};

uint32_t cpu_note_number(enum reg reg)
{
    return JITSCOPE_A64_X0 + numbers[reg];
}

static void put(struct assembler *as, uint32_t word)
{
    put_bytes(as, &word, sizeof word);
}

/* Instructions with two registers and a 12-bit constant, which counts words in the last two. */
static const uint32_t ADD = 0x91000000, SUB = 0xd1000000, LOAD = 0xf9400000, STORE = 0xf9000000;

static uint32_t encode(uint32_t opcode, uint32_t reg, uint32_t base, int32_t constant)
{
    return opcode | (uint32_t)constant << 10 | base << 5 | reg;
}

void cpu_move(struct assembler *as, enum reg to, enum reg from)
{
    put(as, encode(ADD, numbers[to], numbers[from], 0)); /* unlike orr, this can read sp */
}

void cpu_constant(struct assembler *as, enum reg to, int64_t value)
{
    for (uint32_t part = 0; part < 4; part++) {
        uint32_t bits = (uint16_t)((uint64_t)value >> 16 * part);
        uint32_t opcode = part == 0 ? 0xd2800000 : 0xf2800000; /* movz, then movk */
        if (part == 0 || bits != 0)
            put(as, opcode | part << 21 | bits << 5 | numbers[to]);
    }
}

void cpu_load(struct assembler *as, enum reg to, enum reg base, int32_t offset)
{
    put(as, encode(LOAD, numbers[to], numbers[base], offset / 8));
}

void cpu_store(struct assembler *as, enum reg base, int32_t offset, enum reg from)
{
    put(as, encode(STORE, numbers[from], numbers[base], offset / 8));
}

void cpu_binary(struct assembler *as, enum opcode op)
{
    static const uint32_t opcodes[] = {
        [OP_ADD] = 0x8b000000, [OP_SUB] = 0xcb000000, [OP_MUL] = 0x9b007c00,
        [OP_DIV] = 0x9ac00c00, [OP_AND] = 0x8a000000, [OP_OR] = 0xaa000000,
        [OP_XOR] = 0xca000000, [OP_SHL] = 0x9ac02000, [OP_SHR] = 0x9ac02800,
    };
    /* cset encodes the opposite of its condition. */
    static const uint32_t opposites[] = {
        [OP_EQ] = 0x1, [OP_NE] = 0x0, [OP_LT] = 0xa, [OP_LE] = 0xc, [OP_GT] = 0xd, [OP_GE] = 0xb,
    };
    uint32_t operands = numbers[ARG1] << 16 | X_ACC << 5;
    if (op == OP_MOD) {
        put(as, opcodes[OP_DIV] | operands | X_SCRATCH);
        put(as, 0x9b01a549); /* msub x9, x10, x1, x9 */
    } else if (op >= OP_EQ) {
        put(as, 0xeb00001f | operands);                    /* cmp */
        put(as, 0x9a9f07e0 | opposites[op] << 12 | X_ACC); /* cset */
    } else {
        put(as, opcodes[op] | operands | X_ACC);
    }
}

/* A conditional branch reaches only 1 MiB, so it just skips a plain one. */
size_t cpu_jump(struct assembler *as, enum condition condition)
{
    if (condition != ALWAYS)
        put(as, (condition == IF_ZERO ? 0xb5000040 : 0xb4000040) | X_ACC); /* cbnz or cbz */
    put(as, 0);
    return as->size - 4;
}

void cpu_link(struct assembler *as, size_t jump, size_t target)
{
    uint32_t word = 0x14000000 | ((uint32_t)(target - jump) >> 2 & 0x3ffffff); /* b */
    memcpy(as->bytes + jump, &word, sizeof word);
}

void cpu_call(struct assembler *as)
{
    put(as, 0xd63f0000 | X_ACC << 5); /* blr */
    cpu_move(as, ACC, ARG0);
}

void cpu_enter(struct assembler *as, const struct frame *frame)
{
    if (frame->has_pointer) {
        jitscope_notes_prologue(as->notes, as->size);
        put(as, 0xa9bf7bfd); /* stp x29, x30, [sp, #-16]! */
        put(as, 0x910003fd); /* mov x29, sp */
        put(as, encode(SUB, X_SP, X_SP, frame->size - 16));
    } else {
        put(as, encode(SUB, X_SP, X_SP, frame->size));
        jitscope_notes_frame(as->notes, as->size, JITSCOPE_A64_SP, frame->size);
        put(as, encode(STORE, X_LR, X_SP, frame->size / 8 - 1));
        jitscope_notes_saved(as->notes, as->size, JITSCOPE_A64_LR, -8);
    }
}

void cpu_leave(struct assembler *as, const struct frame *frame)
{
    cpu_move(as, ARG0, ACC);
    if (frame->has_pointer) {
        put(as, 0x910003bf); /* mov sp, x29 */
        put(as, 0xa8c17bfd); /* ldp x29, x30, [sp], #16 */
    } else {
        put(as, encode(LOAD, X_LR, X_SP, frame->size / 8 - 1));
        put(as, encode(ADD, X_SP, X_SP, frame->size));
    }
    jitscope_notes_return(as->notes, as->size, 4);
    put(as, 0xd65f03c0); /* ret */
}
