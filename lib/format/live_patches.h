/* The latest patches of a scope's code, for readers outside the process: a ring that the annex
 * points to once there has been a patch. docs/attach.md says how to read it. */
#ifndef JSCOPE_FORMAT_LIVE_PATCHES_H
#define JSCOPE_FORMAT_LIVE_PATCHES_H

#include "format/live.h"

#define JSCOPE_LIVE_PATCHES_VERSION 1u
#define JSCOPE_LIVE_PATCH_RING 2048u

/* At this time, bytes changed in the code of the record at this address. */
struct jscope_live_patch {
    jscope_word record;
    jscope_word time;
    jscope_word range; /* their offset in the low half, and their length in the high */
};

struct jscope_live_patches {
    uint64_t version;
    jscope_word count; /* so far; patch n is at ring[n % JSCOPE_LIVE_PATCH_RING] */
    struct jscope_live_patch ring[JSCOPE_LIVE_PATCH_RING];
};

#endif
