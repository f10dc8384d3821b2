/* Code that was patched while it ran. It is listed as it was for most of its samples, and each
 * other sample is given to the instruction that was at its address then. */
#ifndef TOOL_ANNOTATE_PATCHES_H
#define TOOL_ANNOTATE_PATCHES_H

#include "annotate/parts.h"

#define PATCHES_LONGEST_INSTRUCTION 16

/* An instruction that was sampled, and that the listed code does not have. */
struct other_instruction {
    uint64_t offset;
    uint8_t bytes[PATCHES_LONGEST_INSTRUCTION];
    uint32_t size;
    bool is_later; /* than the listed code */
    uint64_t self, called;
};

/* Zero is code that was never patched. The caller frees both arrays. */
struct patched_code {
    size_t patch_count;
    VEC(struct address_samples) samples;  /* the target's, less those of `others` */
    VEC(struct other_instruction) others; /* by offset */
};

/* `bytes` holds the target's code as it was loaded, and gets the code to list. That is the newest
 * if there are no samples. */
void patched_code_read(struct patched_code *patched, const struct annotator *annotator,
                       const struct annotation_target *target, struct disassembler *disassembler,
                       uint8_t *bytes);

#endif
