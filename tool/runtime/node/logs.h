/* With any of its perf switches, V8 also opens a log in the working folder. NODE_OPTIONS accepts no
 * switch that would move it. */
#ifndef TOOL_RUNTIME_NODE_LOGS_H
#define TOOL_RUNTIME_NODE_LOGS_H

#include "runtime/runtime.h"

extern const struct runtime_cleanup v8_cleanup;

/* See `obstacle` in struct runtime. */
const char *v8_log_obstacle(void);

#endif
