/* What the rest of the core tells the profiles. Each runs under the scope's lock, and only once
 * the scope has profiles. */
#ifndef JSCOPE_CORE_PGO_HOOKS_H
#define JSCOPE_CORE_PGO_HOOKS_H

#include "core/output.h"

/* Gets every change, as a sink does. */
void jscope_pgo_change(struct jitscope *scope, const struct jscope_change *change);

/* In a new child, before fork returns. It must not allocate, free or run any hook. */
void jscope_pgo_forked(struct jitscope *scope);

/* After the outputs have closed. */
void jscope_pgo_free(struct jitscope *scope);

#endif
