/* What was learned while a recording was resolved, beyond its profile. diagnose/ explains from it.
 */
#ifndef TOOL_RESOLVE_EVIDENCE_H
#define TOOL_RESOLVE_EVIDENCE_H

#include "resolve/side_files.h"
#include "resolve/stacks.h"

/* All of it lasts until the recording is updated or freed. */
struct evidence {
    const struct profile *profile;
    const struct recording_options *options;
    const struct recording_source *source;
    const char *damage;                /* why the samples were not read to their end, or NULL */
    const struct process_facts *facts; /* by process */
    struct side_files *files;
    const struct unwind_counts *unwinding;
};

struct evidence recording_evidence(const struct recording *recording);

#endif
