/* Follows the processes, threads and mappings in a sampler's records, so that each period can begin
 * by describing them. /proc would not do, since it is ahead of the samples that wait. */
#ifndef TOOL_RECORD_CENSUS_H
#define TOOL_RECORD_CENSUS_H

#include "perfdata/records.h"

struct census;

struct census *census_new(void);
void census_free(struct census *census);

/* False for a dump's marker that only repeats an earlier one. */
bool census_note(struct census *census, const struct perf_event_header *record);

/* Gives the records that describe each process, but for its markers, and then calls `introduced`
 * with the sink's context and the id that those had. A fork that has run no other program comes
 * after its parent, whose code it may still run. */
void census_replay(struct census *census, const struct record_sink *sink,
                   void (*introduced)(void *context, struct record_id id));

#endif
