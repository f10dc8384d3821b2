/* Applies the user's choices in recording_options to samples and stacks. */
#ifndef TOOL_RESOLVE_FILTER_H
#define TOOL_RESOLVE_FILTER_H

#include "resolve/recording.h"

/* Whether the options keep a sample. Its stack need not be set. */
bool filter_keeps(const struct recording_options *options, const struct profile *profile,
                  const struct profile_sample *sample);

/* What is kept of a resolved stack. */
uint32_t filter_stack(const struct recording_options *options, const struct profile *profile,
                      uint32_t stack);

/* Gives false, after an error message, if the options name an event that the profile lacks. */
bool filter_check_event(const struct recording_options *options, const struct profile *profile,
                        const char *path);

/* perf adds modifiers to names, as in "cycles:u", which `wanted` need not have. */
bool filter_event_matches(const char *name, const char *wanted);

#endif
