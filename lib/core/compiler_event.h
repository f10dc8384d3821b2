/* The rest of the core reaches a scope's compiler events only through these pointers, so a program
 * that reports none links none of that code. */
#ifndef JSCOPE_CORE_COMPILER_EVENT_H
#define JSCOPE_CORE_COMPILER_EVENT_H

#include "core/scope.h"

struct jscope_event_hooks {
    void (*flush)(
        struct jitscope *scope); /* stores the counts that are held back; needs the lock */
    void (*free)(struct jitscope *scope);
};

static inline void jscope_events_flush(struct jitscope *scope)
{
    if (JITSCOPE_WITH_EVENTS && scope->events)
        scope->events->flush(scope);
}

#endif
