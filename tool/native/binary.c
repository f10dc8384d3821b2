#include "native/binary.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <zlib.h>

#include "base/path.h"
#include "native/debugdata.h"
#include "native/debuginfod.h"
#include "native/mapped.h"
#include "native/store.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define DELETED_SUFFIX " (deleted)"

static void close_elf(struct elf_file *file)
{
    if (file->elf) {
        (void)elf_end(file->elf);
        (void)close(file->descriptor);
        free(file->path);
    }
    *file = (struct elf_file){0};
}

/* Takes over the descriptor. Gives 0 or an errno. */
static int begin_elf(struct elf_file *file, int descriptor, const char *path)
{
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    if (!elf || elf_kind(elf) != ELF_K_ELF) {
        (void)elf_end(elf);
        (void)close(descriptor);
        return ENOEXEC;
    }
    *file = (struct elf_file){.elf = elf, .descriptor = descriptor, .path = xstrdup(path)};
    return 0;
}

/* Paths come from recordings, and merely opening a device or a pipe can have effects. */
static int open_elf(struct elf_file *file, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    if (!S_ISREG(status.st_mode))
        return ENOEXEC;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return descriptor < 0 ? errno : begin_elf(file, descriptor, path);
}

bool native_same_build_id(const struct native_file *wanted, const void *id, size_t size)
{
    /* Old versions of perf pad short ids with zeros, and all cut long ones. */
    uint8_t padded[NATIVE_BUILD_ID_MAX] = {0};
    memcpy(padded, id, size < sizeof padded ? size : sizeof padded);
    return memcmp(padded, wanted->build_id, sizeof padded) == 0;
}

static bool has_build_id(Elf *elf, const struct native_file *wanted)
{
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
    return size > 0 && native_same_build_id(wanted, id, (size_t)size);
}

/* Frees the path. */
static bool open_by_build_id(struct elf_file *file, char *path, const struct native_file *wanted)
{
    if (open_elf(file, path) == 0 && !has_build_id(file->elf, wanted))
        close_elf(file);
    free(path);
    return file->elf != NULL;
}

static void format_build_id(char hex[2 * NATIVE_BUILD_ID_MAX + 1], const struct native_file *file)
{
    for (size_t i = 0; i < file->build_id_size; i++)
        (void)snprintf(hex + 2 * i, 3, "%02x", file->build_id[i]);
}

/* Looks in the recording's folder, in perf's cache and through debuginfod. */
static bool open_copy(struct binary *binary, const char *path)
{
    const struct native_file *wanted = &binary->wanted;
    const char *folder = binary->origin->folder, *home = getenv("HOME");
    struct elf_file *file = &binary->file;
    char hex[2 * NATIVE_BUILD_ID_MAX + 1] = "";

    if (wanted->build_id_size == 0)
        return false;
    if (folder && (open_by_build_id(file, xformat("%s/%s", folder, path_base_name(path)), wanted) ||
                   open_by_build_id(file, xformat("%s/%s", folder, path), wanted)))
        return true;
    format_build_id(hex, wanted);
    const char *leaf = path[0] == '[' ? "vdso" : "elf";
    if (home &&
        open_by_build_id(file, xformat("%s/.debug/.build-id/%.2s/%s/%s", home, hex, hex + 2, leaf),
                         wanted))
        return true;
    return path[0] != '[' &&
           open_by_build_id(file, served_file_path(hex, SERVED_BINARY, binary->origin->download),
                            wanted);
}

static bool open_through_process(struct binary *binary)
{
    const struct native_file *wanted = &binary->wanted;
    if (!wanted->pid || !wanted->inode)
        return false;
    int descriptor = mapped_open(wanted->pid, wanted->path, wanted->inode);
    if (descriptor < 0)
        descriptor = mapped_copy(wanted->pid, wanted->path, wanted->inode);
    return descriptor >= 0 && begin_elf(&binary->file, descriptor, wanted->path) == 0;
}

/* Whether the open file is not the recorded one, as far as the recording lets us tell. */
static bool is_another_file(const struct binary *binary)
{
    const struct native_file *wanted = &binary->wanted;
    struct stat status;
    if (wanted->build_id_size > 0)
        return !has_build_id(binary->file.elf, wanted);
    if (fstat(binary->file.descriptor, &status) != 0)
        return true;
    if (wanted->kept)
        return kept_header(wanted->kept)->size != (uint64_t)status.st_size ||
               kept_header(wanted->kept)->modified != kept_time(status.st_mtim);
    /* An overlay file system may put a layer's number in the high bits. */
    if (wanted->inode != 0 && (uint32_t)wanted->inode != (uint32_t)status.st_ino)
        return true;
    return binary->origin->finished != 0 && status.st_mtime > binary->origin->finished;
}

static char *describe_failure(const struct binary *binary, int error)
{
    bool has_id = binary->wanted.build_id_size > 0;
    const char *remedy = has_id ? "copy the recorded file into the recording's folder"
                                : "put the recorded file back, or report where it still is";
    if (binary->wanted.kept && kept_header(binary->wanted.kept)->flags & KEPT_OVERWRITTEN)
        return xstrdup("it was overwritten while it was recorded; remove it before writing anew");
    if (error == ESTALE && has_id)
        return xformat("its build id differs from the recorded one; %s", remedy);
    if (error == ESTALE)
        return xformat("it was changed or replaced after the recording; %s", remedy);
    if (error == ENOENT || error == ENOTDIR)
        return xformat("the file is missing; %s", remedy);
    if (error == ENOEXEC)
        return xformat("it is damaged or not an ELF file; %s", remedy);
    return xformat("it cannot be read (%s); %s", strerror(error), remedy);
}

static void open_binary(struct binary *binary)
{
    char *path = xstrdup(binary->wanted.path);
    size_t length = strlen(path), suffix = strlen(DELETED_SUFFIX);
    if (binary->wanted.build_id_size > 0 && length > suffix &&
        strcmp(path + length - suffix, DELETED_SUFFIX) == 0)
        path[length - suffix] = '\0';

    int error = open_elf(&binary->file, path);
    if (error == 0 && is_another_file(binary)) {
        close_elf(&binary->file);
        error = ESTALE;
    }
    if (error != 0 && !open_through_process(binary) && !open_copy(binary, path))
        binary->problem = describe_failure(binary, error);
    free(path);
}

bool native_same_release(const struct native_origin *origin)
{
    struct utsname system;
    return origin->kernel_release && uname(&system) == 0 &&
           strcmp(origin->kernel_release, system.release) == 0;
}

/* Copies our own vdso, which ends with its section headers, into a file in memory. */
static bool open_own_vdso(struct elf_file *file)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header || header->e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    int descriptor = memfd_create("vdso", MFD_CLOEXEC);
    if (descriptor < 0)
        return false;
    if (write(descriptor, header, size) != (ssize_t)size) {
        (void)close(descriptor);
        return false;
    }
    return begin_elf(file, descriptor, "[vdso]") == 0;
}

static void open_vdso(struct binary *binary)
{
    if (open_own_vdso(&binary->file)) {
        if (binary->wanted.build_id_size > 0 ? has_build_id(binary->file.elf, &binary->wanted)
                                             : native_same_release(binary->origin))
            return;
        close_elf(&binary->file);
    }
    if (!open_copy(binary, binary->wanted.path))
        binary->problem = xstrdup("it may be from another kernel; report where it was recorded");
}

static void open_vdso_32(struct binary *binary)
{
    if (!open_copy(binary, binary->wanted.path))
        binary->problem = xstrdup("it is the kernel's code for system calls and clocks in a 32-bit "
                                  "process, and only 'perf record' keeps a copy of that");
}

static bool read_segments(struct binary *binary)
{
    Elf *elf = binary->file.elf;
    GElf_Ehdr header;
    GElf_Phdr segment;
    size_t count;
    if (!gelf_getehdr(elf, &header) || elf_getphdrnum(elf, &count) != 0)
        return false;
    binary->machine = header.e_machine;
    binary->entry = header.e_entry;
    for (size_t i = 0; i < count && gelf_getphdr(elf, (int)i, &segment); i++) {
        if (segment.p_type == PT_LOAD)
            *vec_push(&binary->segments) = segment;
    }
    return binary->segments.count > 0;
}

static void use_kept_segments(struct binary *binary)
{
    size_t count;
    const struct kept_segment *kept = kept_segments(binary->wanted.kept, &count);
    binary->machine = kept_header(binary->wanted.kept)->machine;
    for (size_t i = 0; i < count; i++)
        *vec_push(&binary->segments) = (GElf_Phdr){
            .p_offset = kept[i].offset, .p_vaddr = kept[i].address, .p_filesz = kept[i].size};
}

static void finish_opening(struct binary *binary)
{
    binary->tried = true;
    if (!binary->problem && !(binary->file.elf && read_segments(binary))) {
        close_elf(&binary->file);
        binary->problem = describe_failure(binary, ENOEXEC);
    }
    if (binary->problem && binary->wanted.kept)
        use_kept_segments(binary);
}

void binary_adopt(struct binary *binary, int descriptor)
{
    if (descriptor >= 0)
        (void)begin_elf(&binary->file, descriptor, binary->wanted.path);
    finish_opening(binary);
}

bool binary_open(struct binary *binary)
{
    if (binary->tried)
        return binary->segments.count > 0;
    if (strcmp(binary->wanted.path, "[vdso]") == 0)
        open_vdso(binary);
    else if (strcmp(binary->wanted.path, NATIVE_VDSO_32) == 0)
        open_vdso_32(binary);
    else
        open_binary(binary);
    finish_opening(binary);
    return binary->segments.count > 0;
}

size_t binary_build_id(struct binary *binary, uint8_t id[NATIVE_BUILD_ID_MAX])
{
    const void *own = binary->wanted.build_id;
    ssize_t size = binary_open(binary) && binary->file.elf
                       ? dwelf_elf_gnu_build_id(binary->file.elf, &own)
                       : (ssize_t)binary->wanted.build_id_size;
    if (size <= 0 || size > NATIVE_BUILD_ID_MAX)
        return 0;
    memcpy(id, own, (size_t)size);
    return (size_t)size;
}

Elf_Scn *native_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, header) || header->sh_type == SHT_NOBITS)
            continue;
        const char *found = elf_strptr(elf, names, header->sh_name);
        if (found && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

static uLong checksum(int descriptor)
{
    Bytef block[1 << 16];
    uLong sum = crc32(0, NULL, 0);
    ssize_t size;
    for (off_t offset = 0; (size = pread(descriptor, block, sizeof block, offset)) > 0;
         offset += size)
        sum = crc32(sum, block, (uInt)size);
    return sum;
}

static void open_debug_link(struct binary *binary, const struct native_file *own)
{
    static const struct {
        const char *before, *after;
    } places[] = {{"", ""}, {"", "/.debug"}, {DEBUG_ROOT, ""}};
    GElf_Word sum;
    if (!binary->file.elf)
        return;
    const char *link = dwelf_elf_gnu_debuglink(binary->file.elf, &sum);
    const char *own_path = binary->file.path, *slash = strrchr(own_path, '/');
    if (!link || !slash)
        return;

    for (size_t i = 0; i < COUNT_OF(places) && !binary->debug.elf; i++) {
        char *path = xformat("%s%.*s%s/%s", places[i].before, (int)(slash - own_path), own_path,
                             places[i].after, link);
        if (strcmp(path, own_path) != 0 && open_elf(&binary->debug, path) == 0) {
            bool matches = own->build_id_size > 0 ? has_build_id(binary->debug.elf, own)
                                                  : checksum(binary->debug.descriptor) == sum;
            if (!matches)
                close_elf(&binary->debug);
        }
        free(path);
    }
}

static void open_debug_file(struct binary *binary)
{
    struct elf_file *debug = &binary->debug;
    struct native_file own = {0};
    char hex[2 * NATIVE_BUILD_ID_MAX + 1] = "";
    own.build_id_size = binary_build_id(binary, own.build_id);
    format_build_id(hex, &own);
    binary->debug_is_public =
        *hex &&
        open_by_build_id(debug, xformat(DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex, hex + 2), &own);
    if (!debug->elf)
        open_debug_link(binary, &own);
    if (!debug->elf && *hex)
        binary->debug_is_public = open_by_build_id(
            debug, served_file_path(hex, SERVED_DEBUG_FILE, binary->origin->download), &own);
}

struct elf_file *binary_debug_file(struct binary *binary)
{
    if (!binary->tried_debug && binary_open(binary)) {
        binary->tried_debug = true;
        open_debug_file(binary);
    }
    return binary->debug.elf ? &binary->debug : NULL;
}

struct elf_file *binary_debugdata(struct binary *binary)
{
    GElf_Shdr header;
    const Elf_Data *data =
        elf_rawdata(native_section(binary->file.elf, ".gnu_debugdata", &header), NULL);
    int descriptor = data && data->d_buf ? debugdata_unpack(data->d_buf, data->d_size) : -1;
    return descriptor >= 0 && begin_elf(&binary->debugdata, descriptor, binary->file.path) == 0
               ? &binary->debugdata
               : NULL;
}

bool binary_read(struct binary *binary, uint64_t offset, void *bytes, size_t size)
{
    if (!binary_open(binary) || !binary->file.elf || offset > INT64_MAX)
        return false;
    return pread(binary->file.descriptor, bytes, size, (off_t)offset) == (ssize_t)size;
}

bool binary_address_of(struct binary *binary, uint64_t offset, uint64_t *address)
{
    if (!binary_open(binary))
        return false;
    for (size_t i = 0; i < binary->segments.count; i++) {
        const GElf_Phdr *segment = &binary->segments.items[i];
        if (offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

bool binary_offset_of(struct binary *binary, uint64_t address, uint64_t *offset)
{
    if (!binary_open(binary))
        return false;
    for (size_t i = 0; i < binary->segments.count; i++) {
        const GElf_Phdr *segment = &binary->segments.items[i];
        if (address - segment->p_vaddr < segment->p_filesz) {
            *offset = address - segment->p_vaddr + segment->p_offset;
            return true;
        }
    }
    return false;
}

void binary_close(struct binary *binary)
{
    close_elf(&binary->debugdata);
    close_elf(&binary->debug);
    close_elf(&binary->file);
    free(binary->segments.items);
    free(binary->problem);
}
