/* docs/formats.md specifies these maps. */
#include "jitfiles/offline.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/interner.h"
#include "base/message.h"
#include "base/number_map.h"
#include "base/path.h"
#include "jitfiles/perfmap.h"

#define FIRST_HEADER_ADDRESS 0xfffffff0U /* see perfmap_is_header */

/* ---- One map ---- */

struct loader {
    struct code_table *table;
    const struct code_image *image;
};

/* The code of an image that was logged with a time yields to whatever is loaded there later. */
static void add_entry(void *context, const struct perfmap_entry *entry)
{
    const struct loader *loader = context;
    const struct code_image *image = loader->image;
    if (entry->start >= FIRST_HEADER_ADDRESS || (image->length && entry->start >= image->length))
        return;
    uint64_t start = image->base + entry->start;
    if (image->loaded)
        code_table_load(loader->table, image->loaded, start, entry->length, entry->name,
                        entry->name_length)
            ->flags = CODE_FROM_IMAGE;
    else
        code_table_map_line(loader->table, start, entry->length, entry->name, entry->name_length,
                            CODE_FROM_IMAGE);
}

void offline_map_add(struct code_table *table, const struct code_image *image, struct input *map)
{
    perfmap_scan(map, NULL, add_entry, &(struct loader){table, image});
}

/* ---- Finding an image's map ---- */

/* The maps that may be those of one image. */
struct candidates {
    const struct offline_search *search;
    struct code_image image;
    const struct offline_format *format; /* or NULL */
    const char *name;                    /* of the image's file */
    char *prefix;                        /* STEM.ni. */
    char *own_map, *runtime_map, *other_map;
};

/* Keeps the first file of each sort. A signature that is a {GUID} is compared ignoring case. */
static void consider(struct candidates *maps, const char *folder, const char *name)
{
    size_t prefix_length = strlen(maps->prefix), length = strlen(name);
    const char *rest = name + prefix_length, *signature = maps->image.signature;
    char **slot = NULL;
    if (maps->format && strcmp(rest, maps->format->map_suffix) == 0) {
        slot = &maps->runtime_map;
    } else if (*signature && length > prefix_length + 4 && strcmp(name + length - 4, ".map") == 0) {
        size_t size = length - prefix_length - 4;
        int order =
            *signature == '{' ? strncasecmp(rest, signature, size) : strncmp(rest, signature, size);
        bool same = order == 0 && size == strlen(signature);
        slot = same ? &maps->own_map : &maps->other_map;
    }
    if (slot && !*slot)
        *slot = xformat("%s/%s", folder, name);
}

/* A name may hold ".ni." more than once, and so have several stems. */
static void list_folder(struct offline_folders *folders, const char *folder)
{
    size_t known = folders->listed.texts.count;
    DIR *listing =
        intern_id(&folders->listed, folder, strlen(folder)) == known ? opendir(folder) : NULL;
    if (!listing)
        return;
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        const char *name = entry->d_name;
        for (const char *at = strstr(name, ".ni."); at; at = strstr(at + 1, ".ni.")) {
            char *key = xformat("%s/%.*s.ni.", folder, (int)(at - name), name);
            text_list *names = text_lists_at(&folders->maps, key);
            *vec_push(names) = intern(&folders->names, name);
            free(key);
        }
    }
    closedir(listing);
}

void offline_folders_free(struct offline_folders *folders)
{
    interner_free(&folders->listed);
    interner_free(&folders->names);
    text_lists_free(&folders->maps);
}

static void search_folder(struct candidates *maps, const char *folder)
{
    if (!folder)
        return;
    list_folder(maps->search->folders, folder);
    char *key = xformat("%s/%s", folder, maps->prefix);
    const text_list *names = text_lists_at(&maps->search->folders->maps, key);
    for (size_t i = 0; i < names->count; i++)
        consider(maps, folder, names->items[i]);
    free(key);
}

static struct input *open_image(const struct candidates *maps)
{
    char *copy = maps->search->folder ? xformat("%s/%s", maps->search->folder, maps->name) : NULL;
    struct input *file = copy ? input_open(copy, "image", INPUT_QUIET) : NULL;
    free(copy);
    return file ? file : input_open(maps->image.path, "image", INPUT_QUIET);
}

/* A profile may have only the executable mappings, and sections may move when they are mapped. */
static uint64_t base_from_mappings(const struct candidates *maps, const struct input *file)
{
    const struct offline_mapping *lowest = NULL;
    for (size_t i = 0; i < maps->search->mapping_count; i++) {
        const struct offline_mapping *mapping = &maps->search->mappings[i];
        if (strcmp(mapping->path, maps->image.path) == 0 &&
            (!lowest || mapping->start < lowest->start))
            lowest = mapping;
    }
    if (!lowest)
        return 0;
    uint64_t relative = lowest->offset;
    if (file && maps->format && lowest->offset > 0)
        maps->format->address_of(file, lowest->offset, &relative);
    return lowest->start - relative;
}

static bool use_found_map(struct code_table *table, struct candidates *maps)
{
    struct input *file = open_image(maps);
    if (maps->image.base == 0)
        maps->image.base = base_from_mappings(maps, file);
    struct input *map = NULL;
    if (!maps->own_map && !file)
        message_warn("%s was refused: its signature cannot be checked, because %s is missing. Copy "
                     "that file into the recording",
                     maps->runtime_map, maps->image.path);
    else if (maps->image.base != 0)
        map = input_open(maps->own_map ? maps->own_map : maps->runtime_map, "offline map",
                         INPUT_OPTIONAL | INPUT_MAY_BE_EMPTY);
    bool used = map && (maps->own_map || maps->format->is_map_of(map, file, maps->image.path));
    if (used)
        offline_map_add(table, &maps->image, map);
    input_close(map);
    input_close(file);
    return used;
}

static bool read_map_of(struct code_table *table, const struct offline_search *search,
                        const struct code_image *image)
{
    struct candidates maps = {.search = search,
                              .image = *image,
                              .format = search->format_of(image->path),
                              .name = path_base_name(image->path)};
    const char *dot = strrchr(maps.name, '.');
    size_t stem = dot && dot > maps.name ? (size_t)(dot - maps.name) : strlen(maps.name);
    if (stem > 3 && strcmp(maps.name + stem - 3, ".ni.dll") == 0) /* the old crossgen's output */
        stem -= 3;
    maps.prefix = xformat("%.*s.ni.", (int)stem, maps.name);
    char *folder = path_folder(image->path);
    search_folder(&maps, search->folder);
    search_folder(&maps, folder);

    bool used = (maps.own_map || maps.runtime_map) && use_found_map(table, &maps);
    if (!used && maps.other_map && !maps.own_map)
        message_warn("%s was refused: it is for another build, since the signature of %s is %s. "
                     "Write the map again, as %s%s.map",
                     maps.other_map, image->path, image->signature, maps.prefix, image->signature);
    free(folder);
    free(maps.prefix);
    free(maps.own_map);
    free(maps.runtime_map);
    free(maps.other_map);
    return used;
}

size_t offline_maps_read(struct code_table *table, const struct offline_search *search)
{
    size_t count = 0, used = 0;
    const struct code_image *images = code_table_images(table, &count);
    struct interner paths = {0};
    struct number_map at_base = {0}; /* a hash of the newest image there */
    /* An image that a dump and the image log both have is taken from the dump, with its time. */
    for (int timed = 1; timed >= 0; timed--) {
        for (size_t i = 0; i < count; i++) {
            const struct code_image *image = &images[i];
            if ((image->loaded != 0) != timed)
                continue;
            uint64_t identity = hash_bytes(intern_id(&paths, image->path, strlen(image->path)),
                                           image->signature, strlen(image->signature));
            bool seen = number_map_set(&at_base, hash_word(identity, image->base), 1);
            if (timed)
                seen = number_map_set(&at_base, image->base, identity) == identity;
            used += !seen && read_map_of(table, search, image);
        }
    }
    for (size_t i = 0; i < search->mapping_count; i++) {
        struct code_image image = {.path = search->mappings[i].path, .signature = ""};
        size_t known = paths.texts.count;
        if (search->format_of(image.path) &&
            intern_id(&paths, image.path, strlen(image.path)) == known)
            used += read_map_of(table, search, &image);
    }
    number_map_free(&at_base);
    interner_free(&paths);
    return used;
}
