/* Reads the counts of running code. The JIT sees all that is known, but files get only what this
 * process counted itself. */
#ifndef JSCOPE_PGO_COUNTS_H
#define JSCOPE_PGO_COUNTS_H

#include "pgo/state.h"

/* What this process has counted. Needs the scope's lock. */
struct jscope_counts jscope_pgo_counts(const struct jscope_pgo *pgo);

#endif
