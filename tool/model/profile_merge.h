/* Adds profiles together, for a report of several recordings. */
#ifndef TOOL_MODEL_PROFILE_MERGE_H
#define TOOL_MODEL_PROFILE_MERGE_H

#include "base/number_map.h"
#include "model/profile.h"

/* Zero is empty. Frames of one symbol and line are one, with no address, and samples keep the times
 * of their own recording. */
struct profile_merge {
    struct profile profile;
    struct number_map processes, threads, frames; /* a hash -> the index, plus one */
};

/* True if the sum now points to JIT code of `part`, which must then outlive it. That is so where
 * only the code's lines say where a new function is defined. */
bool profile_merge_add(struct profile_merge *merge, const struct profile *part);

void profile_merge_free(struct profile_merge *merge);

#endif
