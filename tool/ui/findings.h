/* Prints lint's findings. */
#ifndef TOOL_UI_FINDINGS_H
#define TOOL_UI_FINDINGS_H

#include "model/finding.h"
#include "ui/table.h"

/* TABLE_ALIGNED gives a line for each file, a paragraph for each finding, and then the totals. */
void findings_write(FILE *out, const struct findings *findings, enum table_format format);

#endif
