/* Reads a recording's counters.tsv, which docs/export.md describes. */
#ifndef TOOL_JITFILES_TRACKS_H
#define TOOL_JITFILES_TRACKS_H

#include "base/input.h"
#include "model/tracks.h"

/* Adds the counters that lie beside a perf.data, if there are any. Lines that cannot be used get
 * one warning, and the rest are kept. */
void tracks_read_beside(struct tracks *tracks, const char *perf_data);
void tracks_read_input(struct tracks *tracks, const struct input *input);

#endif
