/* Follows the ring of a scope's compiler events. */
#ifndef TOOL_LIVE_EVENTS_H
#define TOOL_LIVE_EVENTS_H

#include "live/scope.h"

/* Zero starts at the oldest event that the ring still holds. */
struct live_events {
    uint64_t position;
    bool started, told_behind;
};

/* Delivers the events since the last call. */
void live_events_follow(struct live_events *events, struct live_scope *scope,
                        live_event_fn *callback, void *context);

#endif
