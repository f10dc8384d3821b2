/* Copies of CPython's code objects. An object may be freed and its address used again at any time,
 * so a copy is compared with the process's memory in each round, before it is used. */
#ifndef TOOL_RUNTIME_PYTHON_CODE_H
#define TOOL_RUNTIME_PYTHON_CODE_H

#include "linux/memory.h"
#include "runtime/python/layout.h"

struct python_code {
    char *name, *file; /* UTF-8 */
    uint32_t first_line;
    uint64_t units;  /* of bytecode; 0 before 3.11 */
    uint64_t copies; /* the address of the threads' copies of the bytecodes, or 0 */
    uint32_t mark;   /* the caller's own; each round starts it at 0 */
};

struct python_codes;

struct python_codes *python_codes_new(const struct python_layout *layout);
void python_codes_free(struct python_codes *codes);

/* Starts a round with the code objects of one stack, innermost first. Each of `found` lasts until
 * the next round, and is NULL where the address holds no code object. */
void python_codes_find(struct python_codes *codes, const struct memory *memory,
                       const uint64_t *addresses, size_t count, struct python_code **found);

/* The line of a two-byte unit, or 0. */
uint32_t python_code_line(const struct python_codes *codes, struct python_code *code,
                          uint32_t unit);

#endif
