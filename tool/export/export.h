/* The formats that `jitscope export` writes. A format is one file, and one row in export.c. */
#ifndef TOOL_EXPORT_EXPORT_H
#define TOOL_EXPORT_EXPORT_H

#include <stdbool.h>
#include <stdio.h>

#include "export/call_tree.h"
#include "export/html.h"
#include "model/code.h"

/* All its samples are of one event. */
struct export_profile {
    struct call_tree tree;
    const struct profile_event *event;
    uint64_t period; /* the mean weight of a sample; at least 1 */
};

#define EXPORT_BINARY 0x1u  /* not for a terminal */
#define EXPORT_LINES 0x2u   /* it wants each frame's file and line */
#define EXPORT_CHANGES 0x4u /* it wants the changes to JIT code */

/* A format has one of the three writers. They leave write errors in the FILE. */
struct export_format {
    const char *name;
    const char *endings[3]; /* of the file names that imply it; the last is NULL */
    unsigned flags;
    void (*write_profile)(FILE *out, const struct export_profile *input);
    void (*write_page)(FILE *out, struct page_input *input);
    void (*write_code)(FILE *out, struct code_table *code, bool keep_unloaded);
};

enum {
    EXPORT_FORMATS = 6
};

extern const struct export_format export_formats[EXPORT_FORMATS];

/* The format that a file's name implies, or NULL. */
const struct export_format *export_format_for(const char *path);

void export_pprof(FILE *out, const struct export_profile *input);
void export_firefox(FILE *out, const struct export_profile *input);
void export_speedscope(FILE *out, const struct export_profile *input);
void export_folded(FILE *out, const struct export_profile *input);

/* `keep_unloaded` is as for code_table_flatten. */
void export_perfmap(FILE *out, struct code_table *code, bool keep_unloaded);

#endif
