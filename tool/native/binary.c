/* Finds the binary that was recorded, and its separate debug file, on this machine's disks. */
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
#include "native/cfi.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define DELETED_SUFFIX " (deleted)"

void native_close(struct native_elf *file)
{
    if (file->elf) {
        (void)elf_end(file->elf);
        (void)close(file->descriptor);
        free(file->path);
    }
    *file = (struct native_elf){0};
}

/* Takes over the descriptor. Gives 0 or an errno. */
static int begin_elf(struct native_elf *file, int descriptor, const char *path)
{
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    if (!elf || elf_kind(elf) != ELF_K_ELF) {
        (void)elf_end(elf);
        (void)close(descriptor);
        return ENOEXEC;
    }
    *file = (struct native_elf){.elf = elf, .descriptor = descriptor, .path = xstrdup(path)};
    return 0;
}

/* Paths come from recordings, and merely opening a device or a pipe can have effects. */
static int open_elf(struct native_elf *file, const char *path)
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
static bool open_by_build_id(struct native_elf *file, char *path, const struct native_file *wanted)
{
    if (open_elf(file, path) == 0 && !has_build_id(file->elf, wanted))
        native_close(file);
    free(path);
    return file->elf != NULL;
}

static void format_build_id(char hex[2 * NATIVE_BUILD_ID_MAX + 1], const struct native_file *file)
{
    for (size_t i = 0; i < file->build_id_size; i++)
        (void)snprintf(hex + 2 * i, 3, "%02x", file->build_id[i]);
}

/* Looks in the recording's folder and in perf's cache. */
static bool open_copy(struct native_image *image, const char *path)
{
    const struct native_file *wanted = &image->wanted;
    const char *folder = image->set->folder, *home = getenv("HOME");
    struct native_elf *file = &image->binary;
    char hex[2 * NATIVE_BUILD_ID_MAX + 1] = "";

    if (wanted->build_id_size == 0)
        return false;
    if (folder && (open_by_build_id(file, xformat("%s/%s", folder, path_base_name(path)), wanted) ||
                   open_by_build_id(file, xformat("%s/%s", folder, path), wanted)))
        return true;
    if (!home)
        return false;
    format_build_id(hex, wanted);
    const char *leaf = path[0] == '[' ? "vdso" : "elf";
    char *cached = xformat("%s/.debug/.build-id/%.2s/%s/%s", home, hex, hex + 2, leaf);
    return open_by_build_id(file, cached, wanted);
}

/* Whether the open file is not the recorded one, as far as the recording lets us tell. */
static bool is_another_file(const struct native_image *image)
{
    const struct native_file *wanted = &image->wanted;
    struct stat status;
    if (wanted->build_id_size > 0)
        return !has_build_id(image->binary.elf, wanted);
    if (fstat(image->binary.descriptor, &status) != 0)
        return true;
    /* An overlay file system may put a layer's number in the high bits. */
    if (wanted->inode != 0 && (uint32_t)wanted->inode != (uint32_t)status.st_ino)
        return true;
    return image->set->finished != 0 && status.st_mtime > image->set->finished;
}

static char *describe_failure(const struct native_image *image, int error)
{
    bool has_id = image->wanted.build_id_size > 0;
    const char *remedy = has_id ? "copy the recorded file into the recording's folder"
                                : "record again, or report on the machine that recorded";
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

static void open_binary(struct native_image *image)
{
    char *path = xstrdup(image->wanted.path);
    size_t length = strlen(path), suffix = strlen(DELETED_SUFFIX);
    if (image->wanted.build_id_size > 0 && length > suffix &&
        strcmp(path + length - suffix, DELETED_SUFFIX) == 0)
        path[length - suffix] = '\0';

    int error = open_elf(&image->binary, path);
    if (error == 0 && is_another_file(image)) {
        native_close(&image->binary);
        error = ESTALE;
    }
    if (error != 0 && !open_copy(image, path))
        image->problem = describe_failure(image, error);
    free(path);
}

bool native_same_release(const struct native_set *set)
{
    struct utsname system;
    return set->kernel_release && uname(&system) == 0 &&
           strcmp(set->kernel_release, system.release) == 0;
}

/* Copies our own vdso, which ends with its section headers, into a file in memory. */
static bool open_own_vdso(struct native_elf *file)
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

static void open_vdso(struct native_image *image)
{
    if (open_own_vdso(&image->binary)) {
        if (image->wanted.build_id_size > 0 ? has_build_id(image->binary.elf, &image->wanted)
                                            : native_same_release(image->set))
            return;
        native_close(&image->binary);
    }
    if (!open_copy(image, image->wanted.path))
        image->problem = xstrdup("it may be from another kernel; report where it was recorded");
}

static void open_vdso_32(struct native_image *image)
{
    if (!open_copy(image, image->wanted.path))
        image->problem = xstrdup("it is the kernel's code for system calls and clocks in a 32-bit "
                                 "process, and only 'perf record' keeps a copy of that");
}

static bool read_segments(struct native_image *image)
{
    Elf *elf = image->binary.elf;
    GElf_Ehdr header;
    GElf_Phdr segment;
    size_t count;
    if (!gelf_getehdr(elf, &header) || elf_getphdrnum(elf, &count) != 0)
        return false;
    image->machine = header.e_machine;
    image->entry = header.e_entry;
    for (size_t i = 0; i < count && gelf_getphdr(elf, (int)i, &segment); i++) {
        if (segment.p_type == PT_LOAD)
            *vec_push(&image->segments) = segment;
    }
    return image->segments.count > 0;
}

bool native_open(struct native_image *image)
{
    if (image->tried || image->is_kernel)
        return image->binary.elf != NULL;
    image->tried = true;
    if (strcmp(image->wanted.path, "[vdso]") == 0)
        open_vdso(image);
    else if (strcmp(image->wanted.path, NATIVE_VDSO_32) == 0)
        open_vdso_32(image);
    else
        open_binary(image);
    if (image->binary.elf && !read_segments(image)) {
        native_close(&image->binary);
        image->problem = describe_failure(image, ENOEXEC);
    }
    return image->binary.elf != NULL;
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

static void open_debug_link(struct native_image *image, const struct native_file *own)
{
    static const struct {
        const char *before, *after;
    } places[] = {{"", ""}, {"", "/.debug"}, {DEBUG_ROOT, ""}};
    GElf_Word sum;
    const char *link = dwelf_elf_gnu_debuglink(image->binary.elf, &sum);
    const char *binary = image->binary.path, *slash = strrchr(binary, '/');
    if (!link || !slash)
        return;

    for (size_t i = 0; i < COUNT_OF(places) && !image->debug.elf; i++) {
        char *path = xformat("%s%.*s%s/%s", places[i].before, (int)(slash - binary), binary,
                             places[i].after, link);
        if (strcmp(path, binary) != 0 && open_elf(&image->debug, path) == 0) {
            bool matches = own->build_id_size > 0 ? has_build_id(image->debug.elf, own)
                                                  : checksum(image->debug.descriptor) == sum;
            if (!matches)
                native_close(&image->debug);
        }
        free(path);
    }
}

struct native_elf *native_open_debug(struct native_image *image)
{
    if (!image->tried_debug && native_open(image)) {
        image->tried_debug = true;
        struct native_file own = {0};
        const void *id;
        ssize_t size = dwelf_elf_gnu_build_id(image->binary.elf, &id);
        if (size > 0 && size <= NATIVE_BUILD_ID_MAX) {
            char hex[2 * NATIVE_BUILD_ID_MAX + 1] = "";
            own.build_id_size = (size_t)size;
            memcpy(own.build_id, id, own.build_id_size);
            format_build_id(hex, &own);
            char *path = xformat(DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex, hex + 2);
            (void)open_by_build_id(&image->debug, path, &own);
        }
        if (!image->debug.elf)
            open_debug_link(image, &own);
    }
    return image->debug.elf ? &image->debug : NULL;
}
