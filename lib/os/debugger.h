/* The list of object files in memory that GDB and LLDB watch (GDB's manual, "JIT Interface"). */
#ifndef JSCOPE_OS_DEBUGGER_H
#define JSCOPE_OS_DEBUGGER_H

#include <stdbool.h>
#include <stdint.h>

struct jscope_debugger_entry {
    struct jscope_debugger_entry *next, *previous;
    const void *image;
    uint64_t size;
};

/* False on Windows, and in a build with JITSCOPE_NO_GDB_SYMBOLS. */
bool jscope_debugger_is_built_in(void);

/* Each stops the process once if a debugger is attached. */
void jscope_debugger_add(struct jscope_debugger_entry *entry);
void jscope_debugger_remove(struct jscope_debugger_entry *entry);

#endif
