/* Says why a process cannot be sampled, by the permission or the limit that is in the way. */
#ifndef TOOL_SAMPLE_REFUSAL_H
#define TOOL_SAMPLE_REFUSAL_H

#include "sample/options.h"

struct refusal {
    pid_t pid;
    int error; /* an errno, or 0 if nothing was refused */
};

/* The cause and its remedy, which the caller frees. `kind` is the sampler that was refused. */
char *refusal_reason(struct refusal refusal, enum sampler_kind kind);

void refusal_warn_of_child(struct refusal refusal, enum sampler_kind kind);

#endif
