#include "linux/cpu.h"

#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "base/memory.h"

#if defined(__x86_64__)

/* Places in struct user_regs_struct. */
/* clang-format off */
enum {
    R15, R14, R13, R12, FP, RBX, R11, R10, R9, R8, RAX, RCX, RDX, RSI, RDI, CALL_NUMBER, PC, CS,
    FLAGS, SP, SS, REGISTER_COUNT = 27, NARROW_PC = 12
};
/* clang-format on */

const uint16_t cpu_machine = EM_X86_64;

/* perf's numbering, less the four data segments, which the kernel does not sample. */
const uint64_t cpu_sample_mask = 0xff0fff;
const size_t cpu_sample_pc = 8;
const bool cpu_tells_calls = true;

size_t cpu_sample(const struct cpu_registers *registers, uint64_t *words)
{
    static const uint8_t order[] = {RAX, RBX, RCX, RDX, RSI, RDI, FP,  SP,  PC,  FLAGS,
                                    CS,  SS,  R8,  R9,  R10, R11, R12, R13, R14, R15};
    for (size_t i = 0; i < COUNT_OF(order); i++)
        words[i] = registers->raw[order[i]];
    return COUNT_OF(order);
}

uint64_t cpu_return_address(uint64_t saved)
{
    return saved;
}

static const uint8_t argument_order[] = {RDI, RSI, RDX, R10, R8, R9};

bool cpu_get_call(const struct cpu_registers *registers, struct cpu_call *call)
{
    call->number = (int64_t)registers->raw[CALL_NUMBER];
    call->result = (int64_t)registers->raw[RAX];
    for (size_t i = 0; i < COUNT_OF(argument_order); i++)
        call->arguments[i] = registers->raw[argument_order[i]];
    return !registers->narrow && call->number >= 0;
}

void cpu_set_result(struct cpu_registers *registers, int64_t result)
{
    registers->raw[RAX] = (uint64_t)result;
}

void cpu_postpone_call(struct cpu_registers *registers)
{
    registers->raw[PC] -= 2; /* the size of `syscall` */
    registers->raw[RAX] = registers->raw[CALL_NUMBER];
    registers->raw[CALL_NUMBER] = UINT64_MAX;
}

#elif defined(__aarch64__)

/* Places in struct user_pt_regs, whose order is also perf's. */
enum {
    FP = 29,
    SP = 31,
    PC,
    REGISTER_COUNT = 34,
    NARROW_PC = 15
};

const uint16_t cpu_machine = EM_AARCH64;
const uint64_t cpu_sample_mask = (UINT64_C(1) << (PC + 1)) - 1;
const size_t cpu_sample_pc = PC;
const bool cpu_tells_calls = false;

size_t cpu_sample(const struct cpu_registers *registers, uint64_t *words)
{
    memcpy(words, registers->raw, (PC + 1) * sizeof *words);
    return PC + 1;
}

uint64_t cpu_return_address(uint64_t saved)
{
    return saved & ((UINT64_C(1) << 48) - 1);
}

/* The result has replaced the first argument, and the kernel has dropped the call's number, by the
 * time that the thread stops. So no call can be told, and the other two are never reached. */
bool cpu_get_call(const struct cpu_registers *registers, struct cpu_call *call)
{
    (void)registers, (void)call;
    return false;
}

void cpu_set_result(struct cpu_registers *registers, int64_t result)
{
    (void)registers, (void)result;
}

void cpu_postpone_call(struct cpu_registers *registers)
{
    (void)registers;
}

#else
#error "the tool needs x86-64 or AArch64; build the library alone with -DJITSCOPE_TOOL=OFF"
#endif

struct cpu_registers cpu_registers_at(uint64_t pc, uint64_t sp)
{
    /* A frame pointer of 0 would mean the outermost frame; this one leads nowhere. */
    struct cpu_registers registers = {.pc = pc, .sp = sp, .fp = 1};
    registers.raw[PC] = pc;
    registers.raw[SP] = sp;
    registers.raw[FP] = registers.fp;
    return registers;
}

bool cpu_read(pid_t tid, struct cpu_registers *registers)
{
    *registers = (struct cpu_registers){0};
    struct iovec block = {registers->raw, REGISTER_COUNT * sizeof(uint64_t)};
    if (ptrace(PTRACE_GETREGSET, tid, (void *)NT_PRSTATUS, &block) < 0)
        return false;
    registers->narrow = block.iov_len < REGISTER_COUNT * sizeof(uint64_t);
    if (registers->narrow) {
        uint32_t pc;
        memcpy(&pc, (const char *)registers->raw + NARROW_PC * sizeof pc, sizeof pc);
        registers->pc = pc;
    } else {
        registers->pc = registers->raw[PC];
        registers->sp = registers->raw[SP];
        registers->fp = registers->raw[FP];
    }
    return true;
}

void cpu_write(pid_t tid, const struct cpu_registers *registers)
{
    struct iovec block = {(void *)registers->raw, REGISTER_COUNT * sizeof(uint64_t)};
    ptrace(PTRACE_SETREGSET, tid, (void *)NT_PRSTATUS, &block);
}
