/* Images of code that was compiled ahead of time, and the offline maps that name it:
 * `STEM.ni.SIGNATURE.map` (ours and the old crossgen's) and `STEM.ni.r2rmap` (crossgen2's). */
#ifndef TOOL_JITFILES_OFFLINE_H
#define TOOL_JITFILES_OFFLINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/input.h"
#include "base/text_lists.h"
#include "model/code.h"

/* Part of a file in the process's memory. */
struct offline_mapping {
    const char *path;
    uint64_t start, length, offset;
};

/* What was found in folders, so that each is listed once. Zero is empty. */
struct offline_folders {
    struct interner listed, names;
    struct text_lists maps; /* "FOLDER/STEM.ni." -> the names that begin so */
};

/* Leaves it empty and usable. */
void offline_folders_free(struct offline_folders *folders);

struct offline_search {
    /* They give the base of an image that was logged without one, and reveal the .NET images that
     * were never logged. May be empty. */
    const struct offline_mapping *mappings;
    size_t mapping_count;
    const char *folder; /* the recording's, searched before the image's own folder; or NULL */
    struct offline_folders *folders;
};

/* Adds the offline map of each image to the table, as code with CODE_FROM_IMAGE, which should win
 * over the image's native symbols. A map of another build is refused with a warning. Call it once,
 * after the process's dumps and perfinfo file. Gives the number of maps used. */
size_t offline_maps_read(struct code_table *table, const struct offline_search *search);

/* Adds one open map of an image whose base is known. For an .r2rmap, give the signature that it
 * must have; for others NULL. Gives false if it was refused. */
bool offline_map_add(struct code_table *table, const struct code_image *image, struct input *map,
                     const char *r2r_signature);

#endif
