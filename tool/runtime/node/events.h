/* V8's log of compilations and deoptimisations. */
#ifndef TOOL_RUNTIME_NODE_EVENTS_H
#define TOOL_RUNTIME_NODE_EVENTS_H

#include "runtime/event_logs.h"
#include "runtime/runtime.h"

/* Its context is the process's struct code_log. */
extern const struct event_log_format v8_event_log;
extern const struct runtime_event_options v8_event_options;

#endif
