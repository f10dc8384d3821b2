/* The lines above a report's table that say where the time went as a whole. */
#ifndef TOOL_UI_OVERVIEW_H
#define TOOL_UI_OVERVIEW_H

#include <stdio.h>

#include "model/summary.h"

/* Ends the first line, with the length of the run if the summary is of all of it. */
void overview_put_length(FILE *out, const struct summary *summary, bool is_whole_run);

/* The shares of the activities, which the samples must have, and of the program's tiers. */
void overview_put_shares(FILE *out, const struct summary *summary);

/* Ends the first line with the shares of JIT, native and kernel code, and of waiting. */
void overview_put_kinds(FILE *out, const struct summary *summary);

/* Says so if the run was mostly spent waiting, and its recording cannot show where. */
void overview_put_waiting(FILE *out, const struct summary *summary);

#endif
