/* A recording that is to be one file is made in a folder beside that, and packed at the end. */
#ifndef TOOL_RECORD_PACKING_H
#define TOOL_RECORD_PACKING_H

#include <stdbool.h>

/* Gives the folder to record into, which the caller frees; or NULL, after an error message. */
char *packing_begin(const char *path);

/* Packs the folder and removes it. If that fails, or the recording is not whole, it says so and
 * leaves the folder, and any older file, as they are. */
bool packing_finish(const char *folder, const char *path, bool is_whole);

#endif
