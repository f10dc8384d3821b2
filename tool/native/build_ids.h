/* The build ids of mapped files, by which a report notices that a file has changed since it was
 * recorded. */
#ifndef TOOL_NATIVE_BUILD_IDS_H
#define TOOL_NATIVE_BUILD_IDS_H

#include <stdio.h>

#include "perfdata/records.h"

struct build_ids {
    void *seen; /* a search tree of paths */
    FILE *out;  /* receives the entries of perf.data's build id feature */
};

/* Reads the id of the file that the record maps, if it is a new one. */
void build_ids_see(struct build_ids *ids, const struct perf_event_header *record);
void build_ids_free(struct build_ids *ids);

#endif
