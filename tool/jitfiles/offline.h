/* Images of code that was compiled ahead of time, and the offline maps that name it:
 * `STEM.ni.SIGNATURE.map` or, in a runtime's own format, `STEM.ni.SUFFIX`. */
#ifndef TOOL_JITFILES_OFFLINE_H
#define TOOL_JITFILES_OFFLINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/input.h"
#include "base/text_lists.h"
#include "model/code.h"

/* A runtime's own kind of image, whose map has the signature inside it and not in its name. */
struct offline_format {
    const char *map_suffix;
    bool (*is_image)(const char *path);
    /* Sets where the page at that file offset is mapped, relative to the image's base. */
    bool (*address_of)(const struct input *image, uint64_t file_offset, uint64_t *address);
    /* Warns if it is not. */
    bool (*is_map_of)(struct input *map, const struct input *image, const char *image_path);
};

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
    /* They give the base of an image that was logged without one, and reveal the images that
     * were never logged. May be empty. */
    const struct offline_mapping *mappings;
    size_t mapping_count;
    const char *folder; /* the recording's, searched before the image's own folder; or NULL */
    struct offline_folders *folders;
    const struct offline_format *(*format_of)(const char *path); /* gives NULL for other files */
};

/* Adds the offline map of each image to the table, as code with CODE_FROM_IMAGE, which should win
 * over the image's native symbols. A map of another build is refused with a warning. Call it once,
 * after the process's dumps and perfinfo file. Gives the number of maps used. */
size_t offline_maps_read(struct code_table *table, const struct offline_search *search);

/* Adds one open map of an image whose base is known. */
void offline_map_add(struct code_table *table, const struct code_image *image, struct input *map);

#endif
