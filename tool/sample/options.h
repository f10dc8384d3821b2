/* What to sample, and how. */
#ifndef TOOL_SAMPLE_OPTIONS_H
#define TOOL_SAMPLE_OPTIONS_H

#include <sys/types.h>

#include "sample/event.h"

enum sampler_kind {
    SAMPLER_ANY, /* perf, or ptrace with a notice where perf is forbidden */
    SAMPLER_PERF,
    SAMPLER_PTRACE
};

enum {
    SAMPLER_DEFAULT_FREQUENCY = 999,
    SAMPLER_MAX_STACK_BYTES = 61440 /* a record's size has 16 bits */
};

/* Zero is the default. */
struct sampler_options {
    enum sampler_kind kind;
    const struct sampled_event *event;
    uint32_t frequency;
    uint32_t stack_bytes; /* to copy for DWARF stacks, a multiple of 8; 0 walks frame pointers */
    bool walked;          /* the walker wants the frame pointers' chain too, and no data mappings */
    bool quiet;           /* no notice of falling back to ptrace */
};

#endif
