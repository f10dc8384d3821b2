/* Writes a recording's counters.tsv, which docs/export.md describes. Of a run of equal readings
 * only the first and last are written, which give the same levels and rates as all. */
#ifndef TOOL_JITFILES_TRACKS_WRITER_H
#define TOOL_JITFILES_TRACKS_WRITER_H

#include <stdio.h>

#include "model/readings.h"

/* Set the first two fields and zero the rest. */
struct track_file {
    int folder;
    const char *folder_path; /* for messages */

    FILE *out; /* made when there is a first line to write */
    bool failed;
    struct readings latest; /* of each counter that has a track */
    VEC(bool) unwritten;    /* for each of those */
    uint64_t next_sweep;
};

/* A failure to write is told once, and later readings are then ignored. */
void track_file_add(struct track_file *file, const struct readings *readings);

/* False if anything could not be written. */
bool track_file_close(struct track_file *file);

#endif
