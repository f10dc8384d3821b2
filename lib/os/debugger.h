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

/* A debugger reads the list when it attaches, or opens a core file. */
void jscope_debugger_link(struct jscope_debugger_entry *entry);
void jscope_debugger_unlink(struct jscope_debugger_entry *entry);

/* Has an attached debugger read or forget an entry, which stops the process once. */
void jscope_debugger_tell(struct jscope_debugger_entry *entry, bool is_added);

#endif
