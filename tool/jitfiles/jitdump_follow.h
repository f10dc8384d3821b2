/* More for the followers of jitdump.h. */
#ifndef TOOL_JITFILES_JITDUMP_FOLLOW_H
#define TOOL_JITFILES_JITDUMP_FOLLOW_H

#include "jitfiles/jitdump.h"

/* Bounds the memory of a table that only followers fill. Once it holds mostly code that has been
 * dead for a second, this frees it, gives another without that code, and replaces the `followers`.
 * Poll them before the next search. */
struct code_table *jitdump_shed(struct code_table *table, struct jitdump_follower **followers,
                                size_t count);

#endif
