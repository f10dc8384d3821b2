/* How the core calls lib/pgo, which lies above it. A scope gets these hooks when it first uses
 * PGO, and they run under its lock. */
#ifndef JSCOPE_CORE_PGO_HOOKS_H
#define JSCOPE_CORE_PGO_HOOKS_H

#include "core/scope.h"
#include "registry/change.h"

struct jscope_pgo_hooks {
    /* Gets every change, as a sink does. */
    void (*change)(struct jitscope *scope, const struct jscope_change *change);
    /* Runs in a new child, before fork returns. It must not allocate, free or call the host. */
    void (*forked)(struct jitscope *scope);
    /* Runs after the outputs have closed. */
    void (*close)(struct jitscope *scope);
};

#endif
