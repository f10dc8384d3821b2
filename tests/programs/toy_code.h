/* A JIT with two shapes of function, for x86-64 and AArch64, in C or C++. Each function calls the
 * next one in a chain. The bytes have no absolute address in them, so they can be moved. */
#ifndef TESTS_PROGRAMS_TOY_CODE_H
#define TESTS_PROGRAMS_TOY_CODE_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "jitscope.h"

#define TOY_SLOT ((size_t)64) /* holds any function */
#define TOY_CHECK(condition)                                                                       \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

struct toy_link {
    void (*call)(const struct toy_link *rest);
};

struct toy {
    unsigned char *code;
    size_t size;
    struct jitscope_notes *notes;
};

static inline unsigned char *toy_map(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    TOY_CHECK(memory != MAP_FAILED);
    return (unsigned char *)memory;
}

static inline struct toy_link toy_link_to(const void *code)
{
    struct toy_link link;
    memcpy(&link, &code, sizeof link);
    return link;
}

static inline void toy_run(const struct toy_link *chain)
{
    TOY_CHECK(chain->call);
    chain->call(chain + 1);
}

/* Appends an instruction, whose first byte is the lowest. */
static inline void toy_emit(struct toy *toy, uint32_t bytes, size_t size)
{
    memcpy(toy->code + toy->size, &bytes, size);
    toy->size += size;
}

static inline void toy_frame(struct toy *toy, uint32_t reg, uint32_t distance)
{
    jitscope_notes_frame(toy->notes, toy->size, reg, (int32_t)distance);
}

static inline void toy_saved(struct toy *toy, uint32_t reg, int32_t distance)
{
    jitscope_notes_saved(toy->notes, toy->size, reg, distance);
}

#if defined(__aarch64__)

static inline void toy_enter_bare(struct toy *toy, uint32_t locals)
{
    toy_emit(toy, 0xa9be7bfd, 4); /* stp x29, x30, [sp, #-32]! */
    toy_frame(toy, JITSCOPE_A64_SP, 32);
    toy_saved(toy, JITSCOPE_A64_FP, -32);
    toy_saved(toy, JITSCOPE_A64_LR, -24);
    toy_emit(toy, 0xa90153f3, 4); /* stp x19, x20, [sp, #16] */
    toy_saved(toy, JITSCOPE_A64_X0 + 19, -16);
    toy_emit(toy, 0xd10003ff | locals << 10, 4); /* sub sp, sp, #locals */
    toy_frame(toy, JITSCOPE_A64_SP, 32 + locals);
}

static inline void toy_clobber(struct toy *toy)
{
    toy_emit(toy, 0xd2800013, 4); /* mov x19, #0 */
    toy_emit(toy, 0xd280001d, 4); /* mov x29, #0 */
}

static inline void toy_call_next(struct toy *toy)
{
    toy_emit(toy, 0xf8408401, 4); /* ldr x1, [x0], #8 */
    toy_emit(toy, 0xd63f0020, 4); /* blr x1 */
}

static inline void toy_leave_bare(struct toy *toy, uint32_t locals)
{
    toy_emit(toy, 0x910003ff | locals << 10, 4); /* add sp, sp, #locals */
    toy_frame(toy, JITSCOPE_A64_SP, 32);
    toy_emit(toy, 0xa94153f3, 4); /* ldp x19, x20, [sp, #16] */
    toy_saved(toy, JITSCOPE_A64_X0 + 19, 0);
    toy_emit(toy, 0xa8c27bfd, 4); /* ldp x29, x30, [sp], #32 */
    jitscope_notes_return(toy->notes, toy->size, 4);
    toy_emit(toy, 0xd65f03c0, 4); /* ret */
}

static inline void toy_emit_framed(struct toy *toy)
{
    jitscope_notes_prologue(toy->notes, 0);
    toy_emit(toy, 0xa9bf7bfd, 4); /* stp x29, x30, [sp, #-16]! */
    toy_emit(toy, 0x910003fd, 4); /* mov x29, sp */
    toy_emit(toy, 0x14000003, 4); /* b over the return */
    toy_emit(toy, 0xa8c17bfd, 4); /* ldp x29, x30, [sp], #16 */
    jitscope_notes_return(toy->notes, toy->size, 4);
    toy_emit(toy, 0xd65f03c0, 4); /* ret */
    toy_call_next(toy);
    toy_emit(toy, 0x17fffffc, 4); /* b back to the ldp */
}

#else

static inline void toy_enter_bare(struct toy *toy, uint32_t locals)
{
    toy_emit(toy, 0x53, 1); /* push rbx */
    toy_frame(toy, JITSCOPE_X64_RSP, 16);
    toy_saved(toy, JITSCOPE_X64_RBX, -16);
    toy_emit(toy, 0x55, 1); /* push rbp */
    toy_frame(toy, JITSCOPE_X64_RSP, 24);
    toy_saved(toy, JITSCOPE_X64_RBP, -24);
    toy_emit(toy, 0xec8348 | (locals + 8) << 24, 4); /* sub rsp, locals + 8 */
    toy_frame(toy, JITSCOPE_X64_RSP, 32 + locals);
}

static inline void toy_clobber(struct toy *toy)
{
    toy_emit(toy, 0xdb31, 2); /* xor ebx, ebx */
    toy_emit(toy, 0xed31, 2); /* xor ebp, ebp */
}

static inline void toy_call_next(struct toy *toy)
{
    toy_emit(toy, 0x08c78348, 4); /* add rdi, 8 */
    toy_emit(toy, 0xf857ff, 3);   /* call [rdi - 8] */
}

static inline void toy_leave_bare(struct toy *toy, uint32_t locals)
{
    toy_emit(toy, 0xc48348 | (locals + 8) << 24, 4); /* add rsp, locals + 8 */
    toy_frame(toy, JITSCOPE_X64_RSP, 24);
    toy_emit(toy, 0x5d, 1); /* pop rbp */
    toy_frame(toy, JITSCOPE_X64_RSP, 16);
    toy_saved(toy, JITSCOPE_X64_RBP, 0);
    toy_emit(toy, 0x5b, 1); /* pop rbx */
    jitscope_notes_return(toy->notes, toy->size, 1);
    toy_emit(toy, 0xc3, 1); /* ret */
}

static inline void toy_emit_framed(struct toy *toy)
{
    jitscope_notes_prologue(toy->notes, 0);
    toy_emit(toy, 0xe5894855, 4); /* push rbp; mov rbp, rsp */
    toy_emit(toy, 0x02eb, 2);     /* jmp over the return */
    toy_emit(toy, 0x5d, 1);       /* pop rbp */
    jitscope_notes_return(toy->notes, toy->size, 1);
    toy_emit(toy, 0xc3, 1); /* ret */
    toy_call_next(toy);
    toy_emit(toy, 0xf5eb, 2); /* jmp back to the pop */
}

#endif

static inline struct jitscope_code toy_describe(const struct toy *toy, const char *name)
{
    struct jitscope_code code;
    memset(&code, 0, sizeof code);
    code.size = sizeof code;
    code.start = (uintptr_t)toy->code;
    code.length = toy->size;
    code.name = name;
    code.notes = toy->notes;
    __builtin___clear_cache((char *)toy->code, (char *)toy->code + toy->size);
    return code;
}

/* A function that destroys the frame pointer, on four lines of demo.toy. The size of its frame
 * depends on `line`, so that the rules of another function do not fit it. If `inlined` is set, its
 * third line inlines `middle`, which at line 5 of lib.toy inlines `inner`, whose line is 9. */
static inline struct jitscope_code toy_bare(struct jitscope_notes *notes, unsigned char *at,
                                            const char *name, uint32_t line, int inlined)
{
    struct toy toy = {at, 0, notes};
    uint32_t locals = 16 * (line % 7);
    jitscope_notes_reset(notes);
    jitscope_notes_line(notes, toy.size, "demo.toy", line, 1);
    toy_enter_bare(&toy, locals);
    jitscope_notes_line(notes, toy.size, "demo.toy", line + 1, 3);
    toy_clobber(&toy);
    jitscope_notes_line(notes, toy.size, "demo.toy", line + 2, 3);
    if (inlined) {
        uint32_t middle = jitscope_notes_call(notes, 0, "middle", "demo.toy", line + 2, 3);
        uint32_t inner = jitscope_notes_call(notes, middle, "inner", "lib.toy", 5, 3);
        jitscope_notes_inlined(notes, toy.size, inner);
        jitscope_notes_line(notes, toy.size, "lib.toy", 9, 3);
    }
    toy_call_next(&toy);
    if (inlined)
        jitscope_notes_inlined(notes, toy.size, 0);
    jitscope_notes_line(notes, toy.size, "demo.toy", line + 3, 1);
    toy_leave_bare(&toy, locals);
    return toy_describe(&toy, name);
}

/* A function of 16 bytes on x86-64, with the usual prologue, no lines, and its call after a return.
 */
static inline struct jitscope_code toy_framed(struct jitscope_notes *notes, unsigned char *at,
                                              const char *name)
{
    struct toy toy = {at, 0, notes};
    jitscope_notes_reset(notes);
    toy_emit_framed(&toy);
    return toy_describe(&toy, name);
}

static inline struct toy_link toy_add(struct jitscope *scope, struct jitscope_code code)
{
    TOY_CHECK(jitscope_add_code(scope, &code) == 0);
    return toy_link_to((const void *)(uintptr_t)code.start);
}

#endif
