/* HotSpot's log of compilations and deoptimisations. */
#ifndef TOOL_RUNTIME_JVM_EVENTS_H
#define TOOL_RUNTIME_JVM_EVENTS_H

#include "runtime/event_logs.h"
#include "runtime/jvm/layout.h"
#include "runtime/runtime.h"

/* The context of a log. */
struct jvm_event_source {
    struct code_log *log;
    const struct jvm *jvm; /* NULL until its memory can be read; lines come from there */
};

extern const struct event_log_format jvm_event_log;
extern const struct runtime_event_options jvm_event_options;

#endif
