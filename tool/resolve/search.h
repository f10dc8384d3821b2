/* Finds side files in a recording that may have been moved. */
#ifndef TOOL_RESOLVE_SEARCH_H
#define TOOL_RESOLVE_SEARCH_H

#include <stdbool.h>
#include <stdint.h>

#include "base/text_lists.h"

/* Set the first two fields and zero the rest. Results last until search_free. */
struct search {
    const char *folder; /* may be NULL */
    size_t entry_limit; /* how much of the tree below it to look at */

    bool scanned;
    struct text_lists found; /* by name, every file below the folder that may be a side file */
    struct interner paths;
};

/* The path of a file in `folder`, if there is one; else NULL. */
const char *search_in(struct search *search, const char *folder, const char *name);

/* The same for the shallowest file of that name at any depth in the recording. */
const char *search_below(struct search *search, const char *name);

/* All files of that name, in turn; `*position` starts as 0. */
const char *search_next(struct search *search, const char *name, size_t *position);

/* Where the file that a process mapped as `path` is now, or NULL. An `inode` of 0 is unknown. */
const char *search_moved(struct search *search, const char *path, uint64_t inode);

void search_free(struct search *search);

#endif
