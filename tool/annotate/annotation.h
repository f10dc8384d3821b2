/* A function's instructions with their source, IR and samples, as rows for any view to show.
 *
 *     struct annotator *annotator = annotator_new(profile, folder, NULL);
 *     const struct annotation_target *targets = annotator_targets(annotator, &count);
 *     struct annotation *annotation = annotate(annotator, &targets[0], SYNTAX_INTEL);
 *     ...
 *     annotation_free(annotation);
 *     annotator_free(annotator);
 *
 * All texts are untrusted. */
#ifndef TOOL_ANNOTATE_ANNOTATION_H
#define TOOL_ANNOTATE_ANNOTATION_H

#include "annotate/disassemble.h"
#include "model/code.h"
#include "model/profile.h"

#define ANNOTATION_CODE_MAX (4U << 20) /* larger code is not disassembled */
#define ANNOTATION_DEPTH_MAX 64

/* One piece of machine code: a compilation of a JIT function, or a native function. */
struct annotation_target {
    const char *name;
    uint32_t symbol, process; /* in the profile; PROFILE_NONE for code that was never sampled */
    uint64_t address, size;   /* in that process; the size is 0 for code with no symbol */
    uint64_t self, total;     /* samples in it, and with it anywhere on their stack */
    bool is_interpreted;      /* it has lines, and no address or size */

    const struct code *code;    /* JIT code, */
    struct code_table *table;   /* with the table of its process, */
    uint64_t time;              /* and a time in that table at which it was there */
    struct native_image *image; /* or else native code */
    uint64_t offset;            /* at this place in its file */
};

enum annotation_row_type {
    ANNOTATION_SOURCE,
    ANNOTATION_IR,
    ANNOTATION_INSTRUCTION
};

/* Source and IR rows come before the instructions that they describe. */
struct annotation_row {
    enum annotation_row_type type;
    const char *text; /* never NULL; "" for a source line that cannot be read */
    uint64_t address;

    /* For an instruction: the samples at it, and those in what it called. */
    uint64_t self, called;
    const uint8_t *bytes; /* NULL if the code is not known; then only sampled addresses have rows */
    uint32_t size;
    bool is_jump_target;
    const char *target; /* what it calls, jumps to or points at; or NULL */

    /* The position: a source row's own, or the innermost one of an instruction. */
    const char *file; /* NULL if there is none */
    uint32_t line;
    uint32_t depth;      /* how many inlined calls hold it */
    const char *inlined; /* the innermost of those callees, or NULL */
};

struct annotation {
    VEC(struct annotation_row) rows;
    const char *problem; /* why there are no instructions, with the remedy; or NULL */
    size_t patch_count;  /* if it is not 0, see patches.h */
    uint8_t *bytes;
    struct other_instruction *others; /* which hold the bytes of some rows */
    struct interner texts;
};

struct annotator;

/* Counts the profile's samples by address. `profile` is NULL for a bare dump. `folder` is the
 * recording's, and `source_path` lists more folders with sources, separated by colons. Either may
 * be NULL. */
struct annotator *annotator_new(const struct profile *profile, const char *folder,
                                const char *source_path);
void annotator_free(struct annotator *annotator);

/* All code that is on some sample's stack, most samples first. */
const struct annotation_target *annotator_targets(const struct annotator *annotator, size_t *count);

/* The target that a frame of the profile lies in, or NULL if no sample has that frame. */
const struct annotation_target *annotator_target_of(const struct annotator *annotator,
                                                    uint32_t frame);

/* A line of source without its end, or "". The target's process may have reported the text. */
const char *annotator_source_line(struct annotator *annotator,
                                  const struct annotation_target *target, const char *path,
                                  uint32_t line);

/* The first source that was asked for and not found, or NULL. */
const char *annotator_missing_source(const struct annotator *annotator);

/* A target for JIT code that has no samples. */
struct annotation_target annotation_target_for(struct code_table *table, const struct code *code);

/* Never NULL. It must be freed before the annotator. A target with samples must be the annotator's
 * own, not a copy. */
struct annotation *annotate(struct annotator *annotator, const struct annotation_target *target,
                            enum syntax syntax);
void annotation_free(struct annotation *annotation);

#endif
