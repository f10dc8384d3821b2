/* Turns a profile of all frames into what the user asked to see. */
#ifndef TOOL_VIEW_VIEW_H
#define TOOL_VIEW_VIEW_H

#include <regex.h>

#include "model/profile.h"

enum view_frames {
    FRAMES_DEFAULT,
    FRAMES_PROGRAM,
    FRAMES_ALL
};

/* Zero changes nothing. */
struct view_options {
    enum view_frames frames;
    bool for_people;      /* then the default is the program's view, where its runtime was read */
    bool needs_activity;  /* of each sample, even with all frames */
    const regex_t *focus; /* keeps the samples that have such a frame; or NULL */
    const regex_t *hide;  /* takes such frames out of stacks; or NULL */
};

/* Whether view_apply gives the program's view. That also sets each sample's activity. */
bool view_is_program(const struct profile *profile, const struct view_options *options);

/* Whether view_apply has no use for the kernel's frames in a process that was read. */
bool view_drops_kernel_frames(const struct view_options *options);

/* Changes and drops the profile's samples. */
void view_apply(struct profile *profile, const struct view_options *options);

#endif
