/* Brings a dump's compiler events into the profile, and finds the function that each is about. */
#ifndef TOOL_RESOLVE_COMPILER_EVENTS_H
#define TOOL_RESOLVE_COMPILER_EVENTS_H

#include "resolve/recording.h"

/* Copies the event, whose time is still on its dump's clock. */
void compiler_events_add(struct profile *profile, uint32_t process, struct compiler_event event);

/* Once all samples are resolved: sets times and functions, applies the filters, and sorts. */
void compiler_events_resolve(struct profile *profile, const struct recording_options *options);

#endif
