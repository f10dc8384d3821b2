/* Reads a scope's ring of patches (format/live_patches.h). */
#ifndef TOOL_LIVE_PATCHES_H
#define TOOL_LIVE_PATCHES_H

#include "format/live_patches.h"
#include "live/scope.h"

/* Zero is a reader that has not looked yet. */
struct live_patches {
    VEC(struct jscope_live_patch) rows; /* for the caller to take; nothing in them is checked */
    uint64_t count;                     /* of the scope's patches, at the last look */
    bool has_looked, told_lost;
};

/* Replaces `rows` by the patches since the last look. The first look finds none. */
void live_patches_read(struct live_patches *patches, struct live_scope *scope);

#endif
