/* What the parts of the annotation builder share. Others use annotation.h. */
#ifndef TOOL_ANNOTATE_PARTS_H
#define TOOL_ANNOTATE_PARTS_H

#include "annotate/annotation.h"
#include "annotate/sources.h"

/* The samples of one frame of the profile. */
struct address_samples {
    uint32_t target;
    uint32_t callee; /* the symbol that it was seen to call, or PROFILE_NONE */
    bool many_callees;
    uint64_t offset; /* in the target */
    uint64_t self, called;
};

/* Where a process had a file's code, as far as its samples show. */
struct annotation_module {
    uint32_t process;
    struct native_image *image;
    uint64_t bias; /* address minus file offset */
};

struct annotator {
    const struct profile *profile;

    VEC(struct annotation_target) targets;
    uint32_t *target_of_frame;                     /* PROFILE_NONE where no sample has the frame */
    VEC(struct address_samples) sampled_addresses; /* by target, then offset */
    VEC(struct annotation_module) modules;
    struct source_texts *sources;
};

/* samples.c */
void annotator_count_samples(struct annotator *annotator);
const struct address_samples *annotator_samples_of(const struct annotator *annotator,
                                                   const struct annotation_target *target,
                                                   size_t *count);

#endif
