/* Opens outputs by name, from a list in the syntax of JITSCOPE. */
#ifndef JSCOPE_CORE_OUTPUT_LIST_H
#define JSCOPE_CORE_OUTPUT_LIST_H

#include "core/sink.h"

/* NULL if no sink has that name; `reason` then lists the names. */
const struct jscope_sink *jscope_sink_find(struct jscope_span name, struct jscope_reason *reason);

/* Under the lock. Tries every item, and gives the first error. */
int jscope_outputs_open(struct jitscope *scope, const char *list, bool is_from_environment);

#endif
