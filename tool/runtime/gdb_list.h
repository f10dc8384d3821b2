/* Names code by a process's GDB JIT list: a linked list of ELF objects in its memory, as in "JIT
 * Compilation Interface" of GDB's manual. numba and LLVM's MCJIT keep one unasked. */
#ifndef TOOL_RUNTIME_GDB_LIST_H
#define TOOL_RUNTIME_GDB_LIST_H

#include "jitfiles/code_log.h"

struct gdb_list;

/* `descriptor` is the address of __jit_debug_descriptor. The others must outlive the list. */
struct gdb_list *gdb_list_new(const struct memory *memory, struct code_log *log,
                              uint64_t descriptor);
void gdb_list_free(struct gdb_list *list);

/* The process has run on, so what was read must be checked before it is used again. */
void gdb_list_expire(struct gdb_list *list);

/* Logs the function at an address, or removes the one that was there. False if there is none. */
bool gdb_list_log(struct gdb_list *list, uint64_t address);

#endif
