/* CoreCLR's maps are specified by r2r-perfmap-format.md in its design documents; ours by
 * docs/formats.md. */
#include "jitfiles/offline.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/interner.h"
#include "base/message.h"
#include "base/number_map.h"
#include "base/path.h"
#include "runtime/dotnet/pe.h"
#include "jitfiles/perfmap.h"
#include "model/finding.h"

#define FIRST_PSEUDO_RVA 0xfffffff0U
#define SIGNATURE_RVA 0xffffffffU
#define VERSION_RVA 0xfffffffeU

/* ---- One map ---- */

struct loader {
    struct code_table *table;
    const struct code_image *image;
    char signature[64], version[16]; /* from an r2rmap's header */
};

static void note_header(void *context, const struct perfmap_entry *entry)
{
    struct loader *loader = context;
    int length = (int)entry->name_length;
    if (entry->start == SIGNATURE_RVA)
        snprintf(loader->signature, sizeof loader->signature, "%.*s", length, entry->name);
    if (entry->start == VERSION_RVA)
        snprintf(loader->version, sizeof loader->version, "%.*s", length, entry->name);
}

/* The code of an image that was logged with a time yields to whatever is loaded there later. */
static void add_entry(void *context, const struct perfmap_entry *entry)
{
    const struct loader *loader = context;
    const struct code_image *image = loader->image;
    if (entry->start >= FIRST_PSEUDO_RVA || (image->length && entry->start >= image->length))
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

static bool accept_r2r_map(struct loader *loader, struct input *map, const char *expected)
{
    struct findings ignored = {0}; /* the second pass warns of bad lines */
    perfmap_scan(map, &ignored, note_header, loader);
    findings_free(&ignored);
    if (strcmp(loader->version, "1") != 0)
        message_warn("%s was refused: its format version is '%s', and only 1 is known", map->path,
                     loader->version);
    else if (strcasecmp(loader->signature, expected) != 0)
        message_warn("%s was refused: its signature is %s, but %s has %s. Use the map that was "
                     "written with that build",
                     map->path, loader->signature, loader->image->path,
                     *expected ? expected : "none");
    else
        return true;
    return false;
}

bool offline_map_add(struct code_table *table, const struct code_image *image, struct input *map,
                     const char *r2r_signature)
{
    struct loader loader = {.table = table, .image = image};
    if (r2r_signature && !accept_r2r_map(&loader, map, r2r_signature))
        return false;
    perfmap_scan(map, NULL, add_entry, &loader);
    return true;
}

/* ---- Finding an image's map ---- */

struct hunt {
    const struct offline_search *search;
    struct code_image image;
    const char *name; /* of the image's file */
    char *prefix;     /* STEM.ni. */
    char *own_map, *r2r_map, *other_map;
};

/* Keeps the first file of each sort. CoreCLR's GUIDs are compared ignoring case. */
static void consider(struct hunt *hunt, const char *folder, const char *name)
{
    size_t prefix_length = strlen(hunt->prefix), length = strlen(name);
    const char *rest = name + prefix_length, *signature = hunt->image.signature;
    char **slot = NULL;
    if (strcmp(rest, "r2rmap") == 0) {
        slot = &hunt->r2r_map;
    } else if (*signature && length > prefix_length + 4 && strcmp(name + length - 4, ".map") == 0) {
        size_t size = length - prefix_length - 4;
        int order =
            *signature == '{' ? strncasecmp(rest, signature, size) : strncmp(rest, signature, size);
        bool same = order == 0 && size == strlen(signature);
        slot = same ? &hunt->own_map : &hunt->other_map;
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

static void search_folder(struct hunt *hunt, const char *folder)
{
    if (!folder)
        return;
    list_folder(hunt->search->folders, folder);
    char *key = xformat("%s/%s", folder, hunt->prefix);
    const text_list *names = text_lists_at(&hunt->search->folders->maps, key);
    for (size_t i = 0; i < names->count; i++)
        consider(hunt, folder, names->items[i]);
    free(key);
}

static struct input *open_image(const struct hunt *hunt)
{
    char *copy = hunt->search->folder ? xformat("%s/%s", hunt->search->folder, hunt->name) : NULL;
    struct input *file = copy ? input_open(copy, "image", INPUT_QUIET) : NULL;
    free(copy);
    return file ? file : input_open(hunt->image.path, "image", INPUT_QUIET);
}

/* A profile may have only the executable mappings, and a PE file's sections move when mapped. */
static uint64_t base_from_mappings(const struct hunt *hunt, const struct input *file)
{
    const struct offline_mapping *lowest = NULL;
    for (size_t i = 0; i < hunt->search->mapping_count; i++) {
        const struct offline_mapping *mapping = &hunt->search->mappings[i];
        if (strcmp(mapping->path, hunt->image.path) == 0 &&
            (!lowest || mapping->start < lowest->start))
            lowest = mapping;
    }
    if (!lowest)
        return 0;
    uint64_t rva = lowest->offset;
    if (file && lowest->offset > 0)
        pe_address_of(file, lowest->offset, &rva);
    return lowest->start - rva;
}

static bool use_found_map(struct code_table *table, struct hunt *hunt)
{
    struct input *file = open_image(hunt);
    char expected[PE_SIGNATURE_SIZE] = "";
    if (file)
        pe_map_signature(file, expected);
    if (hunt->image.base == 0)
        hunt->image.base = base_from_mappings(hunt, file);
    struct input *map = NULL;
    if (!hunt->own_map && !file)
        message_warn("%s was refused: its signature cannot be checked, because %s is missing. Copy "
                     "that file into the recording",
                     hunt->r2r_map, hunt->image.path);
    else if (hunt->image.base != 0)
        map = input_open(hunt->own_map ? hunt->own_map : hunt->r2r_map, "offline map",
                         INPUT_OPTIONAL | INPUT_MAY_BE_EMPTY);
    bool used = map && offline_map_add(table, &hunt->image, map, hunt->own_map ? NULL : expected);
    input_close(map);
    input_close(file);
    return used;
}

static bool read_map_of(struct code_table *table, const struct offline_search *search,
                        const struct code_image *image)
{
    struct hunt hunt = {.search = search, .image = *image, .name = path_base_name(image->path)};
    const char *dot = strrchr(hunt.name, '.');
    size_t stem = dot && dot > hunt.name ? (size_t)(dot - hunt.name) : strlen(hunt.name);
    if (stem > 3 && strcmp(hunt.name + stem - 3, ".ni.dll") == 0) /* the old crossgen's output */
        stem -= 3;
    hunt.prefix = xformat("%.*s.ni.", (int)stem, hunt.name);
    char *folder = path_folder(image->path);
    search_folder(&hunt, search->folder);
    search_folder(&hunt, folder);

    bool used = (hunt.own_map || hunt.r2r_map) && use_found_map(table, &hunt);
    if (!used && hunt.other_map && !hunt.own_map)
        message_warn("%s was refused: it is for another build, since the signature of %s is %s. "
                     "Write the map again, as %s%s.map",
                     hunt.other_map, image->path, image->signature, hunt.prefix, image->signature);
    free(folder);
    free(hunt.prefix);
    free(hunt.own_map);
    free(hunt.r2r_map);
    free(hunt.other_map);
    return used;
}

static bool is_dotnet_image(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && (strcasecmp(dot, ".dll") == 0 || strcasecmp(dot, ".exe") == 0);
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
        if (is_dotnet_image(image.path) &&
            intern_id(&paths, image.path, strlen(image.path)) == known)
            used += read_map_of(table, search, &image);
    }
    number_map_free(&at_base);
    interner_free(&paths);
    return used;
}
