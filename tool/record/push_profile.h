/* Turns a recording into the profiles that are pushed. */
#ifndef TOOL_RECORD_PUSH_PROFILE_H
#define TOOL_RECORD_PUSH_PROFILE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

struct pushed_profile {
    char *bytes; /* gzipped pprof */
    size_t size;
    uint64_t from, until; /* seconds since 1970 */
    uint64_t rate;        /* samples a second; 0 if the event is not time */
};

typedef VEC(struct pushed_profile) pushed_profiles;

/* Gives none for a recording with no samples, and several, of consecutive spans, for one that is
 * over Pyroscope's default limits. False, after an error, if it cannot be read. */
bool pushed_profiles_make(pushed_profiles *profiles, const char *recording, bool is_wall);

void pushed_profiles_free(pushed_profiles *profiles);

#endif
