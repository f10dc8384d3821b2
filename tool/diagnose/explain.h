/* Tells what is wrong with a recording, on standard error. */
#ifndef TOOL_DIAGNOSE_EXPLAIN_H
#define TOOL_DIAGNOSE_EXPLAIN_H

#include "resolve/recording.h"

/* Tells of damaged files, lost and unnamed samples and broken stacks, each with its remedy. Call it
 * after printing the results. */
void recording_explain(const struct recording *recording);

/* The same for one of several recordings: its counts read "LABEL: 12 samples". */
void recording_explain_as(const struct recording *recording, const char *label);

#endif
