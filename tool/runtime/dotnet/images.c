#include "runtime/dotnet/images.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "runtime/dotnet/pe.h"

enum {
    COMPARED_BYTES = 256 /* of the headers, which hold a hash of the build */
};

/* The file may have been replaced since it was mapped. A process that has ended cannot tell. */
static bool is_mapped(const struct images *images, const struct input *file, uint64_t base)
{
    uint8_t mapped[COMPARED_BYTES];
    return file->size >= sizeof mapped &&
           (!memory_read(&images->process->memory, base, mapped, sizeof mapped) ||
            memcmp(mapped, file->data, sizeof mapped) == 0);
}

static struct assembly *open_image(const struct images *images, const char *path, uint64_t address,
                                   uint64_t offset)
{
    if (fnmatch("*.dll", path, FNM_CASEFOLD) != 0 && fnmatch("*.exe", path, FNM_CASEFOLD) != 0)
        return NULL;
    struct assembly *assembly = assembly_open(images->opener, path);
    uint64_t relative;
    if (assembly && pe_address_of(assembly->image, offset, &relative) &&
        is_mapped(images, assembly->image, address - relative))
        return assembly;
    assembly_close(assembly);
    return NULL;
}

struct assembly *images_find(struct images *images, uint64_t address, uint64_t *base)
{
    uint64_t offset, relative;
    const char *path = images->process->file_at(images->process, address, &offset);
    if (!path)
        return NULL;
    uint64_t place = number_map_get(&images->places, (uintptr_t)path);
    if (!place) {
        *vec_push(&images->assemblies) = open_image(images, path, address, offset);
        place = images->assemblies.count;
        number_map_set(&images->places, (uintptr_t)path, place);
    }
    struct assembly *assembly = images->assemblies.items[place - 1];
    if (!assembly || !pe_address_of(assembly->image, offset, &relative))
        return NULL;
    *base = address - relative;
    return assembly;
}

void images_free(struct images *images)
{
    for (size_t i = 0; i < images->assemblies.count; i++)
        assembly_close(images->assemblies.items[i]);
    free(images->assemblies.items);
    number_map_free(&images->places);
}
