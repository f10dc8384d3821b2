/* How the recordings of `record --every` are named: by their start in UTC, as in
 * 20260314T093000.000Z, so that their order by name is their order in time. */
#ifndef TOOL_JITFILES_PERIOD_NAMES_H
#define TOOL_JITFILES_PERIOD_NAMES_H

#include "base/memory.h"

typedef VEC(char *) period_paths;

/* The path for a period that starts now. The caller frees it. */
char *period_path_now(const char *parent);

/* The folders in `parent` that have such a name and a perf.data, oldest first. */
period_paths period_paths_list(const char *parent);
void period_paths_free(period_paths *paths);

#endif
