/* Parses the records that change a process: its mappings, names, forks and execs. */
#ifndef TOOL_PERFDATA_CHANGES_H
#define TOOL_PERFDATA_CHANGES_H

#include "perfdata/header.h"

/* Gives false for any other record, and for a malformed one, which it counts in the header.
 * `sample_time`, that of the last sample, is used if the event's records have no time. */
bool change_parse(struct perfdata_header *header, struct perfdata_record record,
                  uint64_t sample_time, struct perfdata_change *change);

#endif
