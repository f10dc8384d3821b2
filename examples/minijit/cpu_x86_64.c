/* x86-64, with the System V calling convention. */
#include <string.h>

#include "cpu.h"

#define PUT(as, ...)                                                                               \
    put_bytes(as, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

const char cpu_name[] = "x86-64";

/* rdi, rsi, rdx, rcx; rbx, r12, r13, r14; r15; rax; rsp */
static const unsigned numbers[] = {7, 6, 2, 1, 3, 12, 13, 14, 15, 0, 4};

uint32_t cpu_note_number(enum reg reg)
{
    return reg == LOCAL0 ? JITSCOPE_X64_RBX : JITSCOPE_X64_R8 + (numbers[reg] - 8);
}

static void put32(struct assembler *as, int32_t value)
{
    put_bytes(as, &value, sizeof value);
}

/* A 64-bit instruction: the REX prefix, the opcode and the ModRM byte. */
static void put_op(struct assembler *as, uint8_t opcode, unsigned mode, unsigned reg, unsigned rm)
{
    uint8_t rex = (uint8_t)(0x48 | (reg >> 3) << 2 | rm >> 3);
    PUT(as, rex, opcode, (uint8_t)(mode << 6 | (reg & 7) << 3 | (rm & 7)));
}

static void put_memory_op(struct assembler *as, uint8_t opcode, enum reg reg, enum reg base,
                          int32_t offset)
{
    bool is_short = offset == (int8_t)offset;
    put_op(as, opcode, is_short ? 1 : 2, numbers[reg], numbers[base]);
    if ((numbers[base] & 7) == 4)
        PUT(as, 0x24); /* rsp and r12 need an index byte */
    put_bytes(as, &offset, is_short ? 1 : 4);
}

void cpu_move(struct assembler *as, enum reg to, enum reg from)
{
    put_op(as, 0x8b, 3, numbers[to], numbers[from]);
}

void cpu_constant(struct assembler *as, enum reg to, int64_t value)
{
    if (value == (int32_t)value) {
        put_op(as, 0xc7, 3, 0, numbers[to]);
        put32(as, (int32_t)value);
    } else {
        PUT(as, (uint8_t)(0x48 | numbers[to] >> 3), (uint8_t)(0xb8 | (numbers[to] & 7)));
        put_bytes(as, &value, sizeof value);
    }
}

void cpu_load(struct assembler *as, enum reg to, enum reg base, int32_t offset)
{
    put_memory_op(as, 0x8b, to, base, offset);
}

void cpu_store(struct assembler *as, enum reg base, int32_t offset, enum reg from)
{
    put_memory_op(as, 0x89, from, base, offset);
}

/* idiv traps on the lowest number divided by -1, so that divisor goes another way. */
static void put_division(struct assembler *as, enum opcode op)
{
    PUT(as, 0x48, 0x83, 0xfe, 0xff, 0x75, 7);       /* cmp rsi, -1; jne to the next but one line */
    PUT(as, 0x48, 0xf7, 0xd8, 0x31, 0xd2, 0xeb, 5); /* neg rax; xor edx, edx; jmp over the next */
    PUT(as, 0x48, 0x99, 0x48, 0xf7, 0xfe);          /* cqo; idiv rsi */
    if (op == OP_MOD)
        cpu_move(as, ACC, ARG2);
}

void cpu_binary(struct assembler *as, enum opcode op)
{
    /* The byte that tells each operation from the others of its form. */
    static const uint8_t codes[] = {
        [OP_ADD] = 0x01, [OP_SUB] = 0x29, [OP_AND] = 0x21, [OP_OR] = 0x09, [OP_XOR] = 0x31,
        [OP_SHL] = 0xe0, [OP_SHR] = 0xf8, [OP_EQ] = 0x94,  [OP_NE] = 0x95, [OP_LT] = 0x9c,
        [OP_LE] = 0x9e,  [OP_GT] = 0x9f,  [OP_GE] = 0x9d,
    };
    if (op == OP_MUL) {
        PUT(as, 0x48, 0x0f, 0xaf, 0xc6); /* imul rax, rsi */
    } else if (op == OP_DIV || op == OP_MOD) {
        put_division(as, op);
    } else if (op == OP_SHL || op == OP_SHR) {
        cpu_move(as, ARG3, ARG1);
        PUT(as, 0x48, 0xd3, codes[op]); /* shl or sar rax, cl */
    } else if (op >= OP_EQ) {
        PUT(as, 0x48, 0x39, 0xf0);      /* cmp rax, rsi */
        PUT(as, 0x0f, codes[op], 0xc0); /* setcc al */
        PUT(as, 0x0f, 0xb6, 0xc0);      /* movzx eax, al */
    } else {
        PUT(as, 0x48, codes[op], 0xf0); /* op rax, rsi */
    }
}

size_t cpu_jump(struct assembler *as, enum condition condition)
{
    if (condition == ALWAYS) {
        PUT(as, 0xe9); /* jmp */
    } else {
        PUT(as, 0x48, 0x85, 0xc0);                         /* test rax, rax */
        PUT(as, 0x0f, condition == IF_ZERO ? 0x84 : 0x85); /* jz or jnz */
    }
    put32(as, 0);
    return as->size;
}

void cpu_link(struct assembler *as, size_t jump, size_t target)
{
    int32_t distance = (int32_t)(target - jump);
    memcpy(as->bytes + jump - sizeof distance, &distance, sizeof distance);
}

void cpu_call(struct assembler *as)
{
    PUT(as, 0xff, 0xd0); /* call rax */
}

void cpu_enter(struct assembler *as, const struct frame *frame)
{
    if (frame->has_pointer) {
        jitscope_notes_prologue(as->notes, as->size);
        PUT(as, 0x55, 0x48, 0x89, 0xe5); /* push rbp; mov rbp, rsp */
        PUT(as, 0x48, 0x81, 0xec);       /* sub rsp, ... */
        put32(as, frame->size - 16);
    } else {
        PUT(as, 0x48, 0x81, 0xec); /* sub rsp, ... */
        put32(as, frame->size - 8);
        jitscope_notes_frame(as->notes, as->size, JITSCOPE_X64_RSP, frame->size);
    }
}

void cpu_leave(struct assembler *as, const struct frame *frame)
{
    if (frame->has_pointer) {
        PUT(as, 0xc9); /* leave */
    } else {
        PUT(as, 0x48, 0x81, 0xc4); /* add rsp, ... */
        put32(as, frame->size - 8);
    }
    jitscope_notes_return(as->notes, as->size, 1);
    PUT(as, 0xc3); /* ret */
}
