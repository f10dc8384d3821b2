/* Turns the registers and the stack copy of a sample into a call chain, through native and JIT
 * frames, for x86-64 and AArch64. */
#ifndef TOOL_UNWIND_UNWIND_H
#define TOOL_UNWIND_UNWIND_H

#include <stddef.h>
#include <stdint.h>

#include "native/native.h"

#define UNWIND_DEPTH_MAX 1024

/* The REGS_USER and STACK_USER parts of a sample, in this machine's byte order. */
struct unwind_sample {
    uint16_t machine;       /* EM_X86_64 or EM_AARCH64 */
    uint64_t abi;           /* the word before the registers: 2 for a 64-bit process */
    uint64_t register_mask; /* the event's sample_regs_user */
    const void *registers;  /* a u64 for each bit of the mask; need not be aligned */
    const void *stack;      /* the copy, which starts at the stack pointer */
    size_t stack_size;      /* the bytes of it that are used */
};

enum unwind_kind {
    UNWIND_NOWHERE,   /* no executable mapping */
    UNWIND_ANONYMOUS, /* executable, but in no file and no JIT record */
    UNWIND_NATIVE,
    UNWIND_JIT
};

/* What lies at an address. It is zeroed before the callback fills it. */
struct unwind_place {
    enum unwind_kind kind;

    /* For UNWIND_NATIVE, and also for JIT code that lies inside a file. */
    struct native_image *image;
    uint64_t offset;

    /* For UNWIND_JIT. Rules are cached by `tables`, which must outlive the unwinder. */
    uint64_t start, size;
    const uint8_t *bytes;  /* `size` bytes of code, or NULL */
    const uint8_t *tables; /* the data of its UNWINDING_INFO record, or NULL */
    size_t tables_size;    /* that record's data_size */
    size_t header_size;    /* and its eh_frame_hdr_size */
};

struct code; /* model/code.h */

/* Makes it a place in JIT code. */
void unwind_place_code(const struct code *code, struct unwind_place *place);

/* Answers for the sample's process, at the sample's time. */
typedef void unwind_locate_fn(void *context, uint64_t address, struct unwind_place *place);

/* Recordings store these numbers. */
enum unwind_end {
    UNWIND_WHOLE,        /* reached the outermost frame */
    UNWIND_NO_REGISTERS, /* a kernel thread, or another CPU or ABI; there are no frames */
    UNWIND_STACK_CUT,    /* the copy of the stack was too short */
    UNWIND_JIT_NO_RULES, /* the last frame is JIT code with no tables and no frame pointer */
    UNWIND_NO_RULES,     /* the same for native code, or its file is missing */
    UNWIND_BAD_RULES,    /* the last frame's tables lead nowhere */
    UNWIND_TOO_DEEP,
    UNWIND_RUNTIME_STUCK, /* a runtime's reader found no caller */
    UNWIND_END_COUNT
};

struct unwind_stack {
    enum unwind_end end;
    size_t count;
    /* Innermost first, ready to look up: 1 has been taken from each return address. */
    uint64_t addresses[UNWIND_DEPTH_MAX];
};

struct unwinder;

struct unwinder *unwinder_new(void);
void unwinder_free(struct unwinder *unwinder);

void unwind(struct unwinder *unwinder, const struct unwind_sample *sample, unwind_locate_fn *locate,
            void *context, struct unwind_stack *stack);

/* Whether tables show that the code at an address has not set up a frame pointer, so that a chain
 * of frame pointers passes over its caller. */
bool unwind_lacks_frame(struct unwinder *unwinder, uint16_t machine,
                        const struct unwind_place *place, uint64_t address);

/* The same for JIT code with no tables, as far as its bytes show. The innermost frame counts only
 * if it has also moved the stack pointer, since its return address is then out of sight too. */
bool unwind_code_lacks_frame(uint16_t machine, const struct unwind_place *place, uint64_t address,
                             bool is_innermost);

/* The cause and the remedy, as a phrase to follow "N stacks are incomplete: ". The stacks
 * were `walked` while recording, or else unwound from copies in the recording. */
const char *unwind_explain(enum unwind_end end, bool walked);

#endif
