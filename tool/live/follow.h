/* Turns a scope's ring of changes into events, and scans the scope again when the ring has run
 * ahead of us. */
#ifndef TOOL_LIVE_FOLLOW_H
#define TOOL_LIVE_FOLLOW_H

#include "live/scope.h"

struct live_follower;

/* Code that was removed before the time `since` is left out. */
struct live_follower *live_follower_new(struct live_scope *scope, uint64_t since);
void live_follower_free(struct live_follower *follower);

/* Like live_follow, for one scope. */
void live_follower_step(struct live_follower *follower, enum live_effort effort,
                        live_event_fn *callback, void *context);

/* Whether it has begun to follow, and has not yet delivered LIVE_CLOSE. */
bool live_follower_is_active(const struct live_follower *follower);

#endif
