/* All that the samplers know about the processor. They run on x86-64 and AArch64. */
#ifndef TOOL_LINUX_CPU_H
#define TOOL_LINUX_CPU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    CPU_MAX_REGISTERS = 34
};

struct cpu_registers {
    uint64_t pc, sp, fp;
    bool narrow; /* a 32-bit thread, of which only `pc` is known */
    uint64_t raw[CPU_MAX_REGISTERS];
};

struct cpu_call {
    int64_t number, result;
    uint64_t arguments[6];
};

extern const uint16_t cpu_machine; /* as in ELF */

/* The registers of a DWARF sample, as sample_regs_user. */
extern const uint64_t cpu_sample_mask;

/* The place of the pc among them. */
extern const size_t cpu_sample_pc;

/* Whether cpu_get_call can ever succeed on this processor. */
extern const bool cpu_tells_calls;

/* These need a thread in a ptrace stop. */
bool cpu_read(pid_t tid, struct cpu_registers *registers);
void cpu_write(pid_t tid, const struct cpu_registers *registers);

/* For a thread of which nothing else is known. */
struct cpu_registers cpu_registers_at(uint64_t pc, uint64_t sp);

/* Stores one word for each bit of cpu_sample_mask, and gives their number. */
size_t cpu_sample(const struct cpu_registers *registers, uint64_t *words);

/* A saved return address without its signature. */
uint64_t cpu_return_address(uint64_t saved);

/* The system call that the thread is entering or leaving, if there is one and it can be told. */
bool cpu_get_call(const struct cpu_registers *registers, struct cpu_call *call);

void cpu_set_result(struct cpu_registers *registers, int64_t result);

/* For a thread that is entering a call: skips it, and returns to the instruction that made it. */
void cpu_postpone_call(struct cpu_registers *registers);

#endif
