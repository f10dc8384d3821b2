/* Writes a recording's counters.tsv, which docs/export.md describes. */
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
    struct readings started; /* the built-in counters that have a track */
};

/* A failure to write is told once, and later readings are then ignored. */
void track_file_add(struct track_file *file, const struct readings *readings);

/* False if anything could not be written. */
bool track_file_close(struct track_file *file);

#endif
