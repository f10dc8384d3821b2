/* The maps are specified by r2r-perfmap-format.md in CoreCLR's design documents. */
#include "runtime/dotnet/ready_to_run.h"

#include <stdio.h>
#include <strings.h>

#include "base/message.h"
#include "jitfiles/perfmap.h"
#include "model/finding.h"
#include "runtime/dotnet/pe.h"

#define SIGNATURE_RVA 0xffffffffU
#define VERSION_RVA 0xfffffffeU

struct map_header {
    char signature[64], version[16];
};

static bool is_dotnet_image(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && (strcasecmp(dot, ".dll") == 0 || strcasecmp(dot, ".exe") == 0);
}

static void note_header(void *context, const struct perfmap_entry *entry)
{
    struct map_header *header = context;
    int length = (int)entry->name_length;
    if (entry->start == SIGNATURE_RVA)
        snprintf(header->signature, sizeof header->signature, "%.*s", length, entry->name);
    if (entry->start == VERSION_RVA)
        snprintf(header->version, sizeof header->version, "%.*s", length, entry->name);
}

static bool is_map_of(struct input *map, const struct input *image, const char *image_path)
{
    struct map_header header = {0};
    struct findings ignored = {0}; /* bad lines get their warning when the map is used */
    char expected[PE_SIGNATURE_SIZE] = "";
    pe_map_signature(image, expected);
    perfmap_scan(map, &ignored, note_header, &header);
    findings_free(&ignored);
    if (strcmp(header.version, "1") != 0)
        message_warn("%s was refused: its format version is '%s', and only 1 is known", map->path,
                     header.version);
    else if (strcasecmp(header.signature, expected) != 0)
        message_warn("%s was refused: its signature is %s, but %s has %s. Use the map that was "
                     "written with that build",
                     map->path, header.signature, image_path, *expected ? expected : "none");
    else
        return true;
    return false;
}

const struct offline_format dotnet_images = {"r2rmap", is_dotnet_image, pe_address_of, is_map_of};
