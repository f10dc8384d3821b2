/* The modules that a process has loaded, by which a method gets its symbol and its lines. */
#ifndef TOOL_RUNTIME_DOTNET_MODULES_H
#define TOOL_RUNTIME_DOTNET_MODULES_H

#include "base/interner.h"
#include "runtime/dotnet/events.h"
#include "runtime/dotnet/images.h"

/* Zero but for `images` at first. */
struct modules {
    struct images *images;
    VEC(struct loaded_module) loaded;
    struct interner files;
};

/* Takes a module's load or unload, and frees it in time. */
void modules_apply(struct modules *modules, struct event *event);

/* Logs a method, as code that has been there since a time. */
void modules_log_method(struct modules *modules, const struct event *method, uint64_t time);

/* Logs that a method has moved up to its tier, from `old_tier` unless that is NULL. */
void modules_log_tier_change(struct modules *modules, const struct event *method,
                             const char *old_tier);

void modules_free(struct modules *modules);

#endif
