/* Grace periods, as in RCU: they tell the writer when no lock-free reader can still be using memory
 * that it has unlinked. Neither side ever waits, so a reader may be a signal handler that
 * interrupts the writer.
 *
 * A reader adds itself to one of two counters. A step succeeds if the counter that new readers do
 * not use is zero, and then swaps the two. After two successful steps, every reader that could have
 * seen the memory has left. */
#ifndef JSCOPE_REGISTRY_GRACE_H
#define JSCOPE_REGISTRY_GRACE_H

#include <stdatomic.h>
#include <stdbool.h>

struct jscope_grace {
    atomic_uint side;
    atomic_uint readers[2];
};

static inline unsigned jscope_grace_enter(struct jscope_grace *grace)
{
    unsigned side = atomic_load_explicit(&grace->side, memory_order_relaxed);
    atomic_fetch_add(&grace->readers[side], 1);
    return side;
}

static inline void jscope_grace_leave(struct jscope_grace *grace, unsigned side)
{
    atomic_fetch_sub_explicit(&grace->readers[side], 1, memory_order_release);
}

/* For a forked child, in which the threads that were reading do not exist. */
static inline void jscope_grace_forget_readers(struct jscope_grace *grace)
{
    grace->readers[0] = 0;
    grace->readers[1] = 0;
}

/* False if a reader is still in the way. */
static inline bool jscope_grace_step(struct jscope_grace *grace)
{
    unsigned idle = !atomic_load_explicit(&grace->side, memory_order_relaxed);
    /* An addition, not a load: a reader that comes after it then sees all earlier unlinking. */
    if (atomic_fetch_add(&grace->readers[idle], 0) != 0)
        return false;
    atomic_store_explicit(&grace->side, idle, memory_order_relaxed);
    return true;
}

#endif
