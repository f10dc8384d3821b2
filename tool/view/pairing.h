/* Decides which rows of several recordings are the same thing. Between runs pids and addresses
 * differ, sources move to other folders, and functions to other lines. */
#ifndef TOOL_VIEW_PAIRING_H
#define TOOL_VIEW_PAIRING_H

#include "model/summary.h"

/* Gives each row of each summary a number, below the result: numbers[run][row]. Rows with the same
 * number are the same thing. The first `old_count` summaries are of one version of the program, and
 * the rest of another. The caller frees each numbers[run]. */
size_t pairing_number_rows(const struct summary *summaries, size_t count, size_t old_count,
                           uint32_t **numbers);

/* A name less the numbers that a runtime makes up anew in each run. The caller frees it. */
char *pairing_stable_name(const char *name);

#endif
