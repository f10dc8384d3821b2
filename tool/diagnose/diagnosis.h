/* What the explanations of one recording work from, and how they are worded. */
#ifndef TOOL_DIAGNOSE_DIAGNOSIS_H
#define TOOL_DIAGNOSE_DIAGNOSIS_H

#include "resolve/evidence.h"
#include "runtime/runtime.h"

struct diagnosis {
    struct evidence evidence;
    const char *label;             /* of the recording, or "" */
    const uint64_t *stack_samples; /* the number of samples with each stack */
};

/* The folder in which the user should put a side file. */
const char *diagnosis_folder(const struct diagnosis *diagnosis);

/* How `jitscope record` could get a runtime's names, as a clause that starts with "; or"; or "" if
 * the recording was made that way. */
const char *diagnosis_recorder_advice(const struct diagnosis *diagnosis,
                                      const struct runtime *runtime);

/* Says "N samples (P%) TEXT", unless they are under 1% of all. */
void diagnosis_tell(const struct diagnosis *diagnosis, uint64_t count, const char *text);

#endif
