/* How much detail a scope takes from its host. The mask that jitscope_wants gives follows from the
 * level of detail, the open outputs and the subscribers. All of this needs the scope's lock. */
#ifndef JSCOPE_CORE_WANTS_H
#define JSCOPE_CORE_WANTS_H

#include "core/scope.h"

/* Sets the level from JITSCOPE_DETAIL. */
void jscope_read_detail(struct jitscope *scope);

/* The level that outputs get: an enum jitscope_detail. */
uint32_t jscope_output_detail(const struct jitscope *scope);

/* The mask of wants that a level stands for. */
uint32_t jscope_detail_wants(uint32_t detail);

/* Call after a change to the level, the outputs or the subscribers. */
void jscope_update_wants(struct jitscope *scope);

#endif
