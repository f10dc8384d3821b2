#include "native/native.h"

#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "linux/kernel.h"
#include "native/cfi.h"
#include "native/dwarf.h"
#include "native/kernel.h"
#include "native/plt.h"
#include "native/store.h"
#include "native/symbols.h"

#define START_CODE_MAX 96

struct native_set {
    struct native_origin origin;
    void *by_description; /* a tsearch tree that owns the images */
};

struct native_image {
    struct binary binary; /* never opened for the kernel */
    bool is_kernel;
    char *anchor;
    uint64_t anchor_address;

    /* Each is made on first use. */
    struct native_symbols *symbols;
    struct plt plt;
    struct native_dwarf *dwarf;
    struct kernel_symbols *kernel;
};

static char *copy_unless_empty(const char *text)
{
    return text && *text ? xstrdup(text) : NULL;
}

struct native_set *native_set_new(const struct native_origin *origin)
{
    struct native_set *set = xcalloc(1, sizeof *set);
    (void)elf_version(EV_CURRENT);
    if (origin) {
        set->origin.folder = copy_unless_empty(origin->folder);
        set->origin.kernel_release = copy_unless_empty(origin->kernel_release);
        set->origin.finished = origin->finished;
        set->origin.download = origin->download;
    }
    return set;
}

static void free_image(void *item)
{
    struct native_image *image = item;
    kernel_symbols_free(image->kernel);
    native_dwarf_free(image->dwarf);
    plt_free(&image->plt);
    symbols_free(image->symbols);
    binary_close(&image->binary);
    free(image->anchor);
    free((char *)image->binary.wanted.path);
    free(image);
}

void native_set_free(struct native_set *set)
{
    if (!set)
        return;
    tdestroy(set->by_description, free_image);
    free((char *)set->origin.kernel_release);
    free((char *)set->origin.folder);
    free(set);
}

static int compare_images(const void *left_item, const void *right_item)
{
    const struct native_image *left = left_item, *right = right_item;
    int order = strcmp(left->binary.wanted.path, right->binary.wanted.path);
    if (order == 0)
        order = memcmp(left->binary.wanted.build_id, right->binary.wanted.build_id,
                       NATIVE_BUILD_ID_MAX);
    if (order == 0)
        order = number_compare(left->binary.wanted.inode, right->binary.wanted.inode);
    if (order == 0)
        order = number_compare((uintptr_t)left->binary.wanted.kept,
                               (uintptr_t)right->binary.wanted.kept);
    if (order == 0)
        order = number_compare(left->is_kernel, right->is_kernel);
    if (order == 0)
        order = number_compare(left->anchor_address, right->anchor_address);
    return order;
}

static struct native_image *find_or_add(struct native_set *set, const struct native_file *file,
                                        struct native_image key)
{
    key.binary.origin = &set->origin;
    key.binary.wanted.path = file && file->path ? file->path : "";
    key.binary.wanted.kept = file ? file->kept : NULL;
    key.binary.wanted.pid = file ? file->pid : 0;
    if (file && file->kept) { /* perf.data has only one id for each path */
        const struct kept_header *kept = kept_header(file->kept);
        key.binary.wanted.build_id_size = kept->build_id_size;
        memcpy(key.binary.wanted.build_id, kept->build_id, kept->build_id_size);
    } else if (file && file->build_id_size > 0 && file->build_id_size <= NATIVE_BUILD_ID_MAX) {
        key.binary.wanted.build_id_size = file->build_id_size;
        memcpy(key.binary.wanted.build_id, file->build_id, file->build_id_size);
    } else if (file) {
        key.binary.wanted.inode = file->inode;
    }
    struct native_image **known = tfind(&key, &set->by_description, compare_images);
    if (known) {
        (*known)->binary.wanted.pid = key.binary.wanted.pid;
        return *known;
    }

    struct native_image *image = xmalloc(sizeof *image);
    *image = key;
    image->binary.wanted.path = xstrdup(key.binary.wanted.path);
    (void)tsearch(image, &set->by_description, compare_images);
    return image;
}

struct native_image *native_image(struct native_set *set, const struct native_file *file)
{
    return find_or_add(set, file, (struct native_image){0});
}

void native_adopt(struct native_image *image, int fd)
{
    binary_adopt(&image->binary, fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

const char *native_path(const struct native_image *image)
{
    return image->binary.wanted.path;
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

static bool open_file(struct native_image *image)
{
    return !image->is_kernel && binary_open(&image->binary);
}

static struct kernel_symbols *kernel_of(struct native_image *image)
{
    if (!image->kernel)
        image->kernel = kernel_symbols_new(image->binary.origin, &image->binary.wanted,
                                           image->anchor, image->anchor_address);
    return image->kernel;
}

static struct native_symbols *symbols_of(struct native_image *image)
{
    if (!image->symbols)
        image->symbols = symbols_new(&image->binary);
    return image->symbols;
}

static struct native_dwarf *dwarf_of(struct native_image *image)
{
    if (!image->dwarf)
        image->dwarf = native_dwarf_new(&image->binary);
    return image->dwarf;
}

static struct native_symbol *symbol_in_file(struct native_image *image, uint64_t offset)
{
    uint64_t address;
    if (!native_address_of(image, offset, &address))
        return NULL;
    struct native_symbol *symbol = symbols_find(symbols_of(image), address);
    return symbol ? symbol : plt_find(&image->plt, &image->binary, image->symbols, address);
}

/* What was kept is the quicker to ask, and the kernel may have changed. But a file that was
 * stripped or out of reach then may have better names by now. */
struct native_symbol *native_symbol_at(struct native_image *image, uint64_t offset)
{
    struct kept_binary *kept = image->binary.wanted.kept;
    struct native_symbol *symbol = kept_symbol_at(kept, offset);
    if (image->is_kernel)
        return symbol ? symbol : kernel_symbols_find(kernel_of(image), offset);
    if (symbol && !(kept_header(kept)->flags & (KEPT_STRIPPED | KEPT_FROM_MEMORY)))
        return symbol;
    struct native_symbol *in_file = symbol_in_file(image, offset);
    return in_file ? in_file : symbol;
}

const char *native_problem(struct native_image *image)
{
    if (image->is_kernel)
        return kernel_symbols_problem(kernel_of(image));
    if (!open_file(image))
        return image->binary.problem;
    if (strcmp(image->binary.wanted.path, "[vdso]") == 0)
        return "the kernel gives no names to the inner functions of its clock code";
    uint8_t kept = image->binary.problem ? kept_header(image->binary.wanted.kept)->flags : 0;
    if (kept & KEPT_FROM_MEMORY)
        return "it was deleted or replaced, so only its exported names could be read; record as "
               "root, or copy that file into the recording's folder";
    if (image->binary.problem && !(kept & KEPT_STRIPPED))
        return image->binary.problem;
    if (native_is_stripped(image))
        return "it is stripped; install its debug symbols, fetch them with --debuginfod, or build "
               "it without -s";
    return "no symbol covers this code; give it one with .type and .size";
}

size_t native_lines_at(struct native_image *image, uint64_t offset,
                       struct native_line lines[NATIVE_INLINE_MAX])
{
    uint64_t address;
    if (!native_address_of(image, offset, &address))
        return 0;
    size_t count = native_dwarf_lines(dwarf_of(image), address, lines);
    if (count == 0)
        count = kept_lines_at(image->binary.wanted.kept, offset, lines);
    /* The outermost function is named as it is in a report without lines. */
    const struct native_symbol *symbol = count ? native_symbol_at(image, offset) : NULL;
    if (symbol)
        lines[count - 1].function = symbol->name;
    return count;
}

uint64_t native_line_end(struct native_image *image, uint64_t offset)
{
    uint64_t address;
    uint64_t size = native_address_of(image, offset, &address)
                        ? native_dwarf_line_size(dwarf_of(image), address)
                        : 0;
    return size > 0 && size < UINT64_MAX - offset ? offset + size : UINT64_MAX;
}

uint64_t native_own_line_bytes(struct native_image *image)
{
    return open_file(image) ? native_dwarf_own_bytes(dwarf_of(image)) : 0;
}

bool native_is_stripped(struct native_image *image)
{
    return open_file(image) && symbols_are_stripped(symbols_of(image));
}

size_t native_build_id(struct native_image *image, uint8_t id[NATIVE_BUILD_ID_MAX])
{
    return image->is_kernel ? kernel_build_id(id, NATIVE_BUILD_ID_MAX)
                            : binary_build_id(&image->binary, id);
}

bool native_segment(struct native_image *image, size_t index, struct kept_segment *segment)
{
    if (!open_file(image) || index >= image->binary.segments.count)
        return false;
    const GElf_Phdr *own = &image->binary.segments.items[index];
    *segment = (struct kept_segment){own->p_offset, own->p_vaddr, own->p_filesz};
    return true;
}

bool native_read(struct native_image *image, uint64_t offset, void *bytes, size_t size)
{
    return open_file(image) && (binary_read(&image->binary, offset, bytes, size) ||
                                kept_read(image->binary.wanted.kept, offset, bytes, size));
}

uint16_t native_machine(struct native_image *image)
{
    return open_file(image) ? image->binary.machine : 0;
}

bool native_address_of(struct native_image *image, uint64_t offset, uint64_t *address)
{
    return open_file(image) && binary_address_of(&image->binary, offset, address);
}

bool native_offset_of(struct native_image *image, uint64_t address, uint64_t *offset)
{
    return open_file(image) && binary_offset_of(&image->binary, address, offset);
}

Dwarf_Frame *native_frame_at(struct native_image *image, uint64_t offset)
{
    uint64_t address;
    return native_address_of(image, offset, &address) ? native_dwarf_frame(dwarf_of(image), address)
                                                      : NULL;
}

bool native_is_start(struct native_image *image, uint64_t offset)
{
    uint64_t address;
    return native_address_of(image, offset, &address) && image->binary.entry != 0 &&
           address - image->binary.entry < START_CODE_MAX;
}
