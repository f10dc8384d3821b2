#include "os/platform.h"

#include "os/debugger.h"
#include "os/parts.h"

#if !JITSCOPE_WITH_GDB || defined(JITSCOPE_NO_GDB_SYMBOLS) || defined(_WIN32)

bool jscope_debugger_is_built_in(void)
{
    return false;
}

void jscope_debugger_link(struct jscope_debugger_entry *entry)
{
    (void)entry;
}

void jscope_debugger_unlink(struct jscope_debugger_entry *entry)
{
    (void)entry;
}

void jscope_debugger_tell(struct jscope_debugger_entry *entry, bool is_added)
{
    (void)entry, (void)is_added;
}

#else

#include <stdatomic.h>
#include <stddef.h>

#include "os/os.h"

enum debugger_action {
    DEBUGGER_IDLE,
    DEBUGGER_ADDED,
    DEBUGGER_REMOVED
};

struct debugger_descriptor {
    uint32_t version, action;
    struct jscope_debugger_entry *changed, *first;
};

/* Weak and visible, so that every JIT in the process ends up with the same one. */
#define DEBUGGER_SHARED __attribute__((weak, used, visibility("default")))

DEBUGGER_SHARED struct debugger_descriptor __jit_debug_descriptor = {.version = 1};

/* The interface has no lock. This one at least is common to all copies of this library. */
DEBUGGER_SHARED atomic_bool __jit_debug_jitscope_lock = false;

/* Debuggers keep a breakpoint here. */
DEBUGGER_SHARED __attribute__((noinline)) void __jit_debug_register_code(void)
{
    __asm__ volatile("" ::: "memory");
}

bool jscope_debugger_is_built_in(void)
{
    return true;
}

static void debugger_lock(void)
{
    while (atomic_exchange_explicit(&__jit_debug_jitscope_lock, true, memory_order_acquire))
        jscope_os_nap();
}

static void debugger_unlock(void)
{
    atomic_store_explicit(&__jit_debug_jitscope_lock, false, memory_order_release);
}

void jscope_debugger_tell(struct jscope_debugger_entry *entry, bool is_added)
{
    debugger_lock();
    __jit_debug_descriptor.changed = entry;
    __jit_debug_descriptor.action = is_added ? DEBUGGER_ADDED : DEBUGGER_REMOVED;
    __jit_debug_register_code();
    __jit_debug_descriptor.action = DEBUGGER_IDLE;
    __jit_debug_descriptor.changed = NULL;
    debugger_unlock();
}

void jscope_debugger_link(struct jscope_debugger_entry *entry)
{
    debugger_lock();
    entry->previous = NULL;
    entry->next = __jit_debug_descriptor.first;
    if (entry->next)
        entry->next->previous = entry;
    atomic_signal_fence(memory_order_seq_cst); /* a debugger may attach at any instruction */
    __jit_debug_descriptor.first = entry;
    debugger_unlock();
}

void jscope_debugger_unlink(struct jscope_debugger_entry *entry)
{
    debugger_lock();
    if (entry->previous)
        entry->previous->next = entry->next;
    else
        __jit_debug_descriptor.first = entry->next;
    if (entry->next)
        entry->next->previous = entry->previous;
    debugger_unlock();
}

#endif
