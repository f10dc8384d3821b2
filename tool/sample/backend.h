/* What sampler.c needs from each way of sampling. */
#ifndef TOOL_SAMPLE_BACKEND_H
#define TOOL_SAMPLE_BACKEND_H

#include "sample/sampler.h"

struct backend {
    /* Gives the backend's state, or NULL with errno. It may amend `attr` to what it could get. */
    void *(*open)(const struct sampler_options *options, struct perf_event_attr *attr);
    /* Waits until `end_fd` can be read, at the longest; that may be -1. */
    void (*wait)(void *state, int end_fd, int timeout_ms);
    void (*drain)(void *state, const struct record_sink *sink);
    void (*close)(void *state, const struct record_sink *sink);
};

extern const struct backend perf_backend, ptrace_backend;

#endif
