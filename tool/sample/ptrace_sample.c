#include "sample/ptrace_sample.h"

#include <string.h>
#include <sys/uio.h>

/* A stretch of the stack, so that a walk does not cost a system call for each frame. */
struct window {
    uint64_t start;
    size_t size;
    char bytes[8192];
};

/* Stops short at the end of the mapping. */
static size_t read_memory(pid_t tid, uint64_t address, void *copy, size_t size)
{
    struct iovec local = {copy, size}, remote = {(void *)(uintptr_t)address, size};
    ssize_t got = process_vm_readv(tid, &local, 1, &remote, 1, 0);
    return got < 0 ? 0 : (size_t)got;
}

struct frame {
    uint64_t caller, return_address;
};

static bool read_frame(pid_t tid, struct window *window, uint64_t address, struct frame *frame)
{
    if (window->size < sizeof *frame || address - window->start > window->size - sizeof *frame) {
        window->start = address;
        window->size = read_memory(tid, address, window->bytes, sizeof window->bytes);
        if (window->size < sizeof *frame)
            return false;
    }
    memcpy(frame, window->bytes + (address - window->start), sizeof *frame);
    return true;
}

static uint64_t *put_chain(uint64_t *words, pid_t tid, const struct cpu_registers *registers)
{
    *words++ = (uint64_t)PERF_CONTEXT_USER;
    *words++ = registers->pc;
    struct window window;
    window.start = window.size = 0;
    struct frame frame;
    uint64_t address = registers->fp;
    /* A caller's frame may be at a lower address, on another stack. */
    for (int depth = 1; depth < PERF_MAX_STACK_DEPTH && address; depth++) {
        if (!read_frame(tid, &window, address, &frame) || !frame.return_address)
            break;
        *words++ = cpu_return_address(frame.return_address);
        address = frame.caller == address ? 0 : frame.caller;
    }
    return words;
}

static uint64_t *put_stack(uint64_t *words, pid_t tid, const struct cpu_registers *registers,
                           uint32_t stack_bytes)
{
    if (registers->narrow) {
        *words++ = PERF_SAMPLE_REGS_ABI_NONE;
        *words++ = 0;
        return words;
    }
    *words++ = PERF_SAMPLE_REGS_ABI_64;
    words += cpu_sample(registers, words);
    /* The record gives the stack's size, so it need not be padded as the kernel's is. */
    size_t size = read_memory(tid, registers->sp, words + 1, stack_bytes) & ~(size_t)7;
    *words++ = size;
    words += size / 8;
    if (size)
        *words++ = size;
    return words;
}

/* The walker turns to the frame pointers' chain only where the copy of the stack ends too soon. */
static bool wants_chain(pid_t tid, const struct cpu_registers *registers,
                        const struct sampler_options *options)
{
    char byte;
    return !options->stack_bytes ||
           (options->walked && read_memory(tid, registers->sp + options->stack_bytes, &byte, 1));
}

void ptrace_take_sample(struct record_sample *sample, pid_t tid,
                        const struct cpu_registers *registers,
                        const struct sampler_options *options)
{
    uint64_t *end = sample->chain;
    if (wants_chain(tid, registers, options))
        end = put_chain(end, tid, registers);
    sample->ip = registers->pc;
    sample->depth = (uint64_t)(end - sample->chain);
    if (options->stack_bytes)
        end = put_stack(end, tid, registers, options->stack_bytes);
    sample->header = (struct perf_event_header){PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
                                                (uint16_t)((char *)end - (char *)sample)};
}
