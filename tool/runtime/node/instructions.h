/* What the reader of V8 learns from x86-64 instructions. V8 has no unwind tables, and builds a
 * frame only on the paths that need one, so the code itself must tell whether there is one. */
#ifndef TOOL_RUNTIME_NODE_INSTRUCTIONS_H
#define TOOL_RUNTIME_NODE_INSTRUCTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Where a function's return address is at one instruction. */
struct x64_return {
    enum {
        X64_IN_FRAME,    /* above the saved rbp, at which rbp points */
        X64_ON_STACK,    /* `where` bytes above rsp; rbp is still the caller's */
        X64_IN_REGISTER, /* `where` is DWARF's number; rbp is still the caller's */
        X64_UNKNOWN
    } place;
    uint32_t where;
};

/* Follows the code from `at`, for at most `steps` instructions, until it builds a frame, leaves one
 * or returns. With `tail_calls`, a jump out of the code counts as a return. */
struct x64_return x64_find_return(const uint8_t *code, size_t size, size_t at, unsigned steps,
                                  bool tail_calls);

/* The offset after the first call, or 0. */
uint32_t x64_first_call_end(const uint8_t *code, size_t size);

/* Whether these bytes end with a call. */
bool x64_ends_with_call(const uint8_t bytes[8]);

/* Whether `at` holds a `jmp`, or else a conditional jump, with a 32-bit distance that stays within
 * the code. The bytes are not decoded from the start, so a rare match is no instruction. */
static inline bool x64_long_jump(const uint8_t *code, size_t size, size_t at, bool conditional,
                                 size_t *target)
{
    size_t end = at + (conditional ? 6 : 5);
    if (end > size ||
        !(conditional ? code[at] == 0x0f && code[at + 1] >> 4 == 8 : code[at] == 0xe9))
        return false;
    int32_t distance;
    memcpy(&distance, code + end - sizeof distance, sizeof distance);
    *target = end + (size_t)distance;
    return *target < size;
}

/* The offset of the first 32-bit field that a function increments, or 0. */
uint32_t x64_first_counter(const uint8_t *code, size_t size);

/* The first constant that a function adds to its first argument, or 0. */
uint32_t x64_first_addend(const uint8_t *code, size_t size);

#endif
