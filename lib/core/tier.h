/* Tiers, and their dictionaries of opcodes. All under the scope's lock. */
#ifndef JSCOPE_CORE_TIER_H
#define JSCOPE_CORE_TIER_H

#include "base/reason.h"
#include "core/scope.h"

/* Gives the index of a tier, and adds the tier if it is new. No name gives 0, and passing a limit a
 * negative errno. */
int jscope_tier_find(struct jitscope *scope, const char *name, struct jscope_reason *reason);

/* NULL if the tier's dictionary lacks that opcode. */
const char *jscope_tier_opcode(const struct jitscope *scope, uint32_t tier, uint32_t opcode);

void jscope_tiers_free(struct jitscope *scope);

#endif
