/* Finds what is wrong with a dump, a map or a whole recording. */
#ifndef TOOL_DIAGNOSE_LINT_H
#define TOOL_DIAGNOSE_LINT_H

#include "jitfiles/jitdump.h"
#include "model/finding.h"

/* Takes over the input. Gives false, with no finding, if it is neither a dump nor a map. The
 * summary is zero for a map. */
bool lint_file(struct input *input, struct findings *findings, struct jitdump_summary *summary);

/* Checks each side file, and how it fits the samples. Gives false, after an error message, if the
 * recording cannot be read. */
bool lint_recording(const char *path, struct findings *findings);

#endif
