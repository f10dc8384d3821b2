#include "native/native.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/number.h"
#include "native/cfi.h"

#define START_CODE_MAX 96

static char *copy_unless_empty(const char *text)
{
    return text && *text ? xstrdup(text) : NULL;
}

struct native_set *native_set_new(const struct native_origin *origin)
{
    struct native_set *set = xcalloc(1, sizeof *set);
    (void)elf_version(EV_CURRENT);
    if (origin) {
        set->folder = copy_unless_empty(origin->folder);
        set->kernel_release = copy_unless_empty(origin->kernel_release);
        set->finished = origin->finished;
    }
    return set;
}

static void free_image(void *item)
{
    struct native_image *image = item;
    native_kernel_free(image->kernel);
    native_dwarf_free(image->dwarf);
    native_symbols_free(image->symbols);
    native_close(&image->debug);
    native_close(&image->binary);
    free(image->segments.items);
    free(image->problem);
    free(image->anchor);
    free((char *)image->wanted.path);
    free(image);
}

void native_set_free(struct native_set *set)
{
    if (!set)
        return;
    tdestroy(set->by_description, free_image);
    free(set->kernel_release);
    free(set->folder);
    free(set);
}

static int compare_images(const void *left_item, const void *right_item)
{
    const struct native_image *left = left_item, *right = right_item;
    int order = strcmp(left->wanted.path, right->wanted.path);
    if (order == 0)
        order = memcmp(left->wanted.build_id, right->wanted.build_id, NATIVE_BUILD_ID_MAX);
    if (order == 0)
        order = number_compare(left->wanted.inode, right->wanted.inode);
    if (order == 0)
        order = number_compare(left->is_kernel, right->is_kernel);
    if (order == 0)
        order = number_compare(left->anchor_address, right->anchor_address);
    return order;
}

static struct native_image *find_or_add(struct native_set *set, const struct native_file *file,
                                        struct native_image key)
{
    key.set = set;
    key.wanted.path = file && file->path ? file->path : "";
    if (file && file->build_id_size > 0 && file->build_id_size <= NATIVE_BUILD_ID_MAX) {
        key.wanted.build_id_size = file->build_id_size;
        memcpy(key.wanted.build_id, file->build_id, file->build_id_size);
    } else if (file) {
        key.wanted.inode = file->inode;
    }
    struct native_image **known = tfind(&key, &set->by_description, compare_images);
    if (known)
        return *known;

    struct native_image *image = xmalloc(sizeof *image);
    *image = key;
    image->wanted.path = xstrdup(key.wanted.path);
    (void)tsearch(image, &set->by_description, compare_images);
    return image;
}

struct native_image *native_image(struct native_set *set, const struct native_file *file)
{
    return find_or_add(set, file, (struct native_image){0});
}

struct native_image *native_kernel(struct native_set *set, const struct native_file *file,
                                   const char *anchor, uint64_t anchor_address)
{
    struct native_image key = {.is_kernel = true, .anchor_address = anchor_address};
    struct native_image *image = find_or_add(set, file, key);
    if (!image->anchor && anchor_address != 0)
        image->anchor = copy_unless_empty(anchor);
    return image;
}

struct native_symbol *native_symbol_at(struct native_image *image, uint64_t offset)
{
    uint64_t address;
    if (image->is_kernel)
        return native_kernel_symbol_at(image, offset);
    if (!native_address_of(image, offset, &address))
        return NULL;
    return native_elf_symbol_at(image, address);
}

const char *native_problem(struct native_image *image)
{
    (void)native_open(image);
    if (image->problem)
        return image->problem;
    if (image->is_kernel)
        return "the code is in a module or BPF program that is no longer at that address; "
               "record again";
    if (strcmp(image->wanted.path, "[vdso]") == 0)
        return "the kernel gives no names to the inner functions of its clock code";
    if (native_is_stripped(image))
        return "it is stripped; install its debug symbols, or build it without -s";
    return "no symbol covers this code; give it one with .type and .size";
}

bool native_read(struct native_image *image, uint64_t offset, void *bytes, size_t size)
{
    if (!native_open(image) || offset > INT64_MAX)
        return false;
    return pread(image->binary.descriptor, bytes, size, (off_t)offset) == (ssize_t)size;
}

uint16_t native_machine(struct native_image *image)
{
    return native_open(image) ? image->machine : 0;
}

bool native_address_of(struct native_image *image, uint64_t offset, uint64_t *address)
{
    if (!native_open(image))
        return false;
    for (size_t i = 0; i < image->segments.count; i++) {
        const GElf_Phdr *segment = &image->segments.items[i];
        if (offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

bool native_offset_of(struct native_image *image, uint64_t address, uint64_t *offset)
{
    if (!native_open(image))
        return false;
    for (size_t i = 0; i < image->segments.count; i++) {
        const GElf_Phdr *segment = &image->segments.items[i];
        if (address - segment->p_vaddr < segment->p_filesz) {
            *offset = address - segment->p_vaddr + segment->p_offset;
            return true;
        }
    }
    return false;
}

bool native_is_start(struct native_image *image, uint64_t offset)
{
    uint64_t address;
    return native_address_of(image, offset, &address) && image->entry != 0 &&
           address - image->entry < START_CODE_MAX;
}
