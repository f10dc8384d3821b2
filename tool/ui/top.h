/* One frame of `jitscope top`: counters with their recent history, and the hottest functions. */
#ifndef TOOL_UI_TOP_H
#define TOOL_UI_TOP_H

#include <stdio.h>

#include "model/readings.h"
#include "model/summary.h"

enum {
    TOP_HISTORY = 30
};

/* A gauge's last levels, or else the last rates, oldest first. */
struct top_history {
    double values[TOP_HISTORY];
    size_t count;
};

/* Zero is empty. */
struct top_counters {
    struct readings readings;
    struct top_history *histories; /* one for each reading */
};

/* Takes over newer readings. */
void top_counters_advance(struct top_counters *counters, struct readings *readings);
void top_counters_free(struct top_counters *counters);

struct top_frame {
    uint32_t pid;
    const char *command;
    const struct top_counters *counters;
    const struct summary *summary; /* NULL if there is no sampler, or no interval has passed yet */
    double seconds;                /* that the summary covers */
};

void top_write(FILE *out, const struct top_frame *frame, size_t rows, size_t columns);

#endif
