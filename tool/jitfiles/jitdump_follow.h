/* More for the followers of jitdump.h. */
#ifndef TOOL_JITFILES_JITDUMP_FOLLOW_H
#define TOOL_JITFILES_JITDUMP_FOLLOW_H

#include "jitfiles/jitdump.h"

/* Bounds the memory of a table that only followers fill. Once it holds mostly code that died
 * before `time`, this replaces it and the `followers` by new ones without that code, and gives
 * true. Poll them before the next search. */
bool jitdump_shed(struct code_table **table, struct jitdump_follower **followers, size_t count,
                  uint64_t time);

#endif
