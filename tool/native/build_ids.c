#include "native/build_ids.h"

#include <elfutils/libdwelf.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "linux/kernel.h"
#include "model/mappings.h"
#include "native/mapped.h"
#include "native/native.h"

enum {
    MAX_ID_BYTES = 20,
    MISC_HAS_SIZE = 0x8000
};

static void put_entry(FILE *out, uint16_t mode, const char *path, const void *id, size_t size)
{
    static const char zeros[8];
    struct {
        struct perf_event_header header;
        int32_t machine;
        uint8_t id[MAX_ID_BYTES], size, reserved[3];
    } entry = {.machine = -1, .size = (uint8_t)size};
    size_t length = strlen(path), padding = 8 - (sizeof entry + length) % 8;
    entry.header.misc = mode | MISC_HAS_SIZE;
    entry.header.size = (uint16_t)(sizeof entry + length + padding);
    memcpy(entry.id, id, size);
    fwrite(&entry, sizeof entry, 1, out);
    fwrite(path, 1, length, out);
    fwrite(zeros, 1, padding, out);
}

static void add_kernel(FILE *out)
{
    uint8_t id[MAX_ID_BYTES];
    size_t size = kernel_build_id(id, sizeof id);
    if (size > 0)
        put_entry(out, PERF_RECORD_MISC_KERNEL, NATIVE_KERNEL, id, size);
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(left, right);
}

static void add_file(struct build_ids *ids, const struct record_mmap *record)
{
    if (record->path[0] != '/' || !record->mapping.inode ||
        mapping_name_is_anonymous(record->path) || tfind(record->path, &ids->seen, compare_paths))
        return;
    int fd = mapped_open((pid_t)record->pid, record->path, record->mapping.inode);
    if (fd < 0)
        return;
    tsearch(xstrdup(record->path), &ids->seen, compare_paths);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    const void *id = NULL;
    ssize_t size = elf_kind(elf) == ELF_K_ELF ? dwelf_elf_gnu_build_id(elf, &id) : 0;
    if (size > 0 && size <= MAX_ID_BYTES)
        put_entry(ids->out, PERF_RECORD_MISC_USER, record->path, id, (size_t)size);
    elf_end(elf);
    close(fd);
}

void build_ids_see(struct build_ids *ids, const struct perf_event_header *record)
{
    if (record->type == PERF_RECORD_MMAP2 && !(record->misc & PERF_RECORD_MISC_MMAP_DATA))
        add_file(ids, (const struct record_mmap *)record);
    else if (record->type == PERF_RECORD_MMAP && record->misc == PERF_RECORD_MISC_KERNEL)
        add_kernel(ids->out);
}

void build_ids_free(struct build_ids *ids)
{
    tdestroy(ids->seen, free);
}
