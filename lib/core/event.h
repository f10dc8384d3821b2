/* Tells probes, outputs and subscribers of each change to the registry. */
#ifndef JSCOPE_CORE_EVENT_H
#define JSCOPE_CORE_EVENT_H

#include "core/scope.h"

/* Needs the lock. `old` is for a move, and `bytes` for added code that is known to be readable. */
void jscope_notify(struct jitscope *scope, enum jitscope_event_type type,
                   const struct jscope_record *record, const struct jscope_record *old,
                   const void *bytes);

/* Needs the lock. Calls those subscribers that have all of `wants`. */
void jscope_tell_subscribers(struct jitscope *scope, const struct jitscope_event *event,
                             uint32_t wants);

/* Ends a call that changed the registry: lets the outputs finish, unlocks, and returns `result`. */
int jscope_commit(struct jitscope *scope, int result);

#endif
