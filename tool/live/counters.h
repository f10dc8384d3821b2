/* Reads a scope's counters. */
#ifndef TOOL_LIVE_COUNTERS_H
#define TOOL_LIVE_COUNTERS_H

#include "live/scope.h"

void live_scope_read_counters(struct live_scope *scope, struct readings *readings);

#endif
