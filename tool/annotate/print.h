/* Annotations as a listing for people, or as a table of instructions for scripts. */
#ifndef TOOL_ANNOTATE_PRINT_H
#define TOOL_ANNOTATE_PRINT_H

#include <stdio.h>

#include "annotate/annotation.h"
#include "ui/table.h"

struct annotation_style {
    bool colour, bytes;
};

/* The name, place and samples of a target. `profile` is NULL for a bare dump. */
void annotation_print_heading(FILE *out, const struct profile *profile,
                              const struct annotation_target *target,
                              struct annotation_style style);

void annotation_print(FILE *out, const struct annotation_target *target,
                      const struct annotation *annotation, struct annotation_style style);

struct table *annotation_table_begin(FILE *out, enum table_format format);
void annotation_table_add(struct table *table, const struct annotation_target *target,
                          const struct annotation *annotation);

#endif
