/* What the unwinder knows of each CPU: its registers, and rules for code that has no tables. */
#include <string.h>

#include "unwind/rules.h"

#define PROLOGUE_MAX 256
#define AARCH64_LINK 30

#define NUMBERS_TO_32                                                                              \
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,  \
        26, 27, 28, 29, 30, 31, 32

static const struct unwind_cpu x86_64 = {
    .machine = EM_X86_64,
    .register_count = 17,
    .pc = 16,
    .sp = 7,
    .fp = 6,
    .perf_number = {0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8},
    .address_mask = UINT64_MAX,
    .sigreturn = {0x48, 0xC7, 0xC0, 0x0F, 0, 0, 0, 0x0F, 0x05}, /* mov rax, 15; syscall */
    .sigreturn_size = 9,
    .context_offset = 40,
    .context_order = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16},
};

static const struct unwind_cpu aarch64 = {
    .machine = EM_AARCH64,
    .register_count = 33,
    .pc = 32,
    .sp = 31,
    .fp = 29,
    .perf_number = {NUMBERS_TO_32},
    .address_mask = (UINT64_C(1) << 48) - 1,
    .sigreturn = {0x68, 0x11, 0x80, 0xD2, 0x01, 0, 0, 0xD4}, /* mov x8, #139; svc #0 */
    .sigreturn_size = 8,
    .context_offset = 312,
    .context_order = {NUMBERS_TO_32},
};

const struct unwind_cpu *unwind_cpu(uint16_t machine)
{
    if (machine == EM_X86_64)
        return &x86_64;
    return machine == EM_AARCH64 ? &aarch64 : NULL;
}

static void begin(struct unwind_draft *draft, uint8_t base, int64_t offset, uint8_t return_register)
{
    draft->rule = (struct unwind_rule){
        .return_register = return_register,
        .cfa = {.how = UNWIND_REGISTER_PLUS, .base = base, .offset = offset},
        .steps = draft->steps,
    };
}

static void saved_at(struct unwind_draft *draft, uint8_t target, int64_t offset)
{
    draft->steps[draft->rule.step_count++] =
        (struct unwind_step){.how = UNWIND_SAVED_AT, .target = target, .offset = offset};
}

void unwind_signal_rule(const struct unwind_cpu *cpu, struct unwind_draft *draft)
{
    begin(draft, cpu->sp, cpu->context_offset, cpu->pc);
    draft->rule.is_signal = true;
    for (uint8_t i = 0; i < cpu->register_count; i++)
        saved_at(draft, cpu->context_order[i], 8 * i);
}

static bool contains(const uint8_t *code, size_t size, const char *instruction)
{
    return memmem(code, size, instruction, strlen(instruction)) != NULL;
}

/* mov rbp, rsp has two encodings. */
static bool x86_sets_frame_pointer(const uint8_t *code, size_t size)
{
    return contains(code, size, "\x48\x89\xE5") || contains(code, size, "\x48\x8B\xEC");
}

/* How many bytes lie on the stack above the return address, or -1 if the code has a frame. */
static int x86_frameless_depth(const uint8_t *code, size_t size, size_t at)
{
    enum {
        PUSH_RBP = 0x55,
        RET = 0xC3,
        RET_N = 0xC2
    };
    if (size >= 2 && code[0] == 0 && code[1] == 0) /* Julia dumps its code before writing it */
        return -1;
    if (at == 0 || code[at] == RET || code[at] == RET_N)
        return 0;
    if (size - at >= 4 && code[at] == PUSH_RBP && x86_sets_frame_pointer(code + at + 1, 3))
        return 0;
    if (size - at >= 3 && code[at - 1] == PUSH_RBP && x86_sets_frame_pointer(code + at, 3))
        return 8;
    /* After sub rsp, the top of the stack may be a stale return address. */
    if (at > PROLOGUE_MAX || x86_sets_frame_pointer(code, at) ||
        contains(code, at, "\x48\x83\xEC") || contains(code, at, "\x48\x81\xEC"))
        return -1;
    return 0;
}

static uint32_t aarch64_word(const uint8_t *code)
{
    return code[0] | (uint32_t)code[1] << 8 | (uint32_t)code[2] << 16 | (uint32_t)code[3] << 24;
}

/* The N of stp x29, x30, [sp, #-N]!, or 0 for any other instruction. */
static int64_t aarch64_pushed(uint32_t word)
{
    return (word & 0xFFE07FFF) == 0xA9A07BFD ? 8 * (128 - (int64_t)((word >> 15) & 0x7F)) : 0;
}

/* How far sp is below the caller's while x29 and x30 are still the caller's, or else -1. */
static int64_t aarch64_frameless_depth(const uint8_t *code, size_t size, size_t at)
{
    if (at % 4 != 0 || size - at < 4)
        return -1;
    if (aarch64_word(code + at) == 0xD65F03C0) /* ret */
        return 0;
    if (at > PROLOGUE_MAX)
        return -1;
    for (size_t i = 0; i < at; i += 4) {
        uint32_t word = aarch64_word(code + i);
        if (aarch64_pushed(word) && i + 4 == at)
            return aarch64_pushed(word);
        bool saves_link = (word & 0xFE407FFF) == 0xA8007BFD;       /* stp x29, x30, [sp... */
        bool calls = word >> 26 == 0x25 || word >> 10 == 0x358FC0; /* bl, blr */
        if (saves_link || calls)
            return -1;
    }
    return 0;
}

bool unwind_frameless_rule(const struct unwind_cpu *cpu, const struct unwind_place *place,
                           uint64_t pc, struct unwind_draft *draft)
{
    uint64_t at = pc - place->start;
    int64_t depth = -1;
    if (place->kind != UNWIND_JIT || at >= place->size)
        return false;
    if (at == 0)
        depth = 0;
    else if (place->bytes && cpu == &x86_64)
        depth = x86_frameless_depth(place->bytes, place->size, at);
    else if (place->bytes)
        depth = aarch64_frameless_depth(place->bytes, place->size, at);
    if (depth < 0)
        return false;

    if (cpu == &x86_64) {
        begin(draft, cpu->sp, depth + 8, cpu->pc);
        saved_at(draft, cpu->pc, -8);
    } else {
        begin(draft, cpu->sp, depth, AARCH64_LINK);
    }
    return true;
}

static bool x86_lacks_frame(const uint8_t *code, size_t size, size_t at, bool is_innermost)
{
    if (size < 2 || (code[0] == 0 && code[1] == 0) ||
        x86_sets_frame_pointer(code, size < PROLOGUE_MAX ? size : PROLOGUE_MAX))
        return false;
    bool begins_with_push = (code[code[0] == 0x41] & 0xF8) == 0x50;
    return !is_innermost || begins_with_push || x86_frameless_depth(code, size, at) < 0;
}

static bool aarch64_lacks_frame(const uint8_t *code, size_t size, bool is_innermost)
{
    for (size_t i = 0; i + 4 <= size && i < PROLOGUE_MAX; i += 4) {
        uint32_t word = aarch64_word(code + i);
        if (word == 0 || (word & 0xFFC003FF) == 0x910003FD) /* add x29, sp, #N */
            return false;
    }
    return !is_innermost;
}

bool unwind_code_lacks_frame(uint16_t machine, const struct unwind_place *place, uint64_t address,
                             bool is_innermost)
{
    uint64_t at = address - place->start;
    if (!place->bytes || at >= place->size)
        return false;
    if (machine == EM_X86_64)
        return x86_lacks_frame(place->bytes, place->size, at, is_innermost);
    return machine == EM_AARCH64 && aarch64_lacks_frame(place->bytes, place->size, is_innermost);
}

void unwind_frame_pointer_rule(const struct unwind_cpu *cpu, const struct unwind_place *place,
                               struct unwind_draft *draft)
{
    /* On AArch64 the two saved words may be at the bottom of a larger frame. */
    int64_t size = 0;
    if (cpu == &aarch64 && place->kind == UNWIND_JIT && place->bytes) {
        for (size_t i = 0; size == 0 && i + 4 <= place->size && i < PROLOGUE_MAX; i += 4)
            size = aarch64_pushed(aarch64_word(place->bytes + i));
    }
    size = size < 16 ? 16 : size;
    begin(draft, cpu->fp, size, cpu == &aarch64 ? AARCH64_LINK : cpu->pc);
    saved_at(draft, cpu->fp, -size);
    saved_at(draft, draft->rule.return_register, 8 - size);
}
