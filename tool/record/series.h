/* The folder of `record --every`, which holds one recording for each period. */
#ifndef TOOL_RECORD_SERIES_H
#define TOOL_RECORD_SERIES_H

#include <stddef.h>

/* Removes the oldest of our recordings in the folder, from this run or an earlier one, until `keep`
 * are left besides `current`, which may be NULL. One that is being read waits for the next call. */
void series_prune(const char *folder, size_t keep, const char *current);

#endif
