/* Where a recording's samples come from. */
#ifndef TOOL_RESOLVE_SOURCE_H
#define TOOL_RESOLVE_SOURCE_H

#include "perfdata/reader.h"

struct recording_source {
    char *path;       /* of the perf.data */
    char *folder;     /* that holds it and the side files; NULL for a stream that has none */
    bool live;        /* a stream from processes that are still running */
    bool own_folder;  /* the user named the folder, so everything in it is part of the recording */
    int64_t finished; /* in seconds since 1970; 0 if unknown */
    uint64_t latest_time; /* of any sample read so far */
    const struct perfdata_info *info;
};

/* Finds the perf.data that the user means; see recording_load. Gives false after an error message.
 * The caller frees `path` and `folder` in either case. */
bool source_find(struct recording_source *source, const char *given);

#endif
