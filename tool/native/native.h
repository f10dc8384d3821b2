/* Names, lines and bytes of native code: ELF files, the vdso and the kernel.
 *
 * A place in an image is a file offset: address - mapping's start + mapping's offset. In the
 * kernel it is the address itself. Nothing is read until it is asked for, and everything that is
 * returned lives until native_set_free. An image that cannot be trusted gives no answers. */
#ifndef TOOL_NATIVE_NATIVE_H
#define TOOL_NATIVE_NATIVE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define NATIVE_BUILD_ID_MAX 20
#define NATIVE_INLINE_MAX 64
#define NATIVE_KERNEL "[kernel.kallsyms]"
#define NATIVE_VDSO_32 "[vdso32]" /* perf's name for that of a 32-bit process */

struct native_set;
struct native_image;
struct kept_binary;  /* native/store.h */
struct kept_segment; /* native/store_layout.h */

/* What a recording says of its origin. Zero is unknown; texts are copied. */
struct native_origin {
    const char *folder;         /* also searched for binaries, by file name and build id */
    const char *kernel_release; /* as uname -r gives it */
    int64_t finished;           /* when recording ended, in seconds since 1970 */
    bool download;              /* from debuginfod's servers */
};

/* What a recording says of one mapped file. Zero is unknown; the path is copied. */
struct native_file {
    const char *path; /* or "[vdso]", or NATIVE_VDSO_32 */
    uint8_t build_id[NATIVE_BUILD_ID_MAX];
    size_t build_id_size;
    uint64_t inode;           /* stands in for the build id where there is none */
    struct kept_binary *kept; /* answers where the file cannot; it must outlive the set */
    pid_t pid;                /* of a live process that maps it, through which it can be read */
};

/* There is one for each symbol, so symbols can be compared as pointers. */
struct native_symbol {
    const char *name;      /* demangled; "NAME@plt" for a PLT entry */
    uint64_t offset, size; /* where it is in the image */
    uint32_t user;         /* starts as 0; the caller may keep its own number here */
};

/* One level of the source position of an instruction. */
struct native_line {
    const char *function; /* demangled; NULL if unknown */
    const char *file;     /* NULL if unknown */
    uint32_t line, column;
};

struct native_set *native_set_new(const struct native_origin *origin);
void native_set_free(struct native_set *set);

/* Never NULL, and touches no file. Equal descriptions give the same image. */
struct native_image *native_image(struct native_set *set, const struct native_file *file);

/* Gives a new image its open file, of which it takes a duplicate, in place of any search. */
void native_adopt(struct native_image *image, int fd);

/* As it was described. */
const char *native_path(const struct native_image *image);

/* The kernel, of which `file` gives the build id. `anchor` names a symbol that was at
 * `anchor_address`: for the mapping "[kernel.kallsyms]_text" it is "_text" and the mapping's
 * offset. Either may be NULL, but without an anchor the release must be known. */
struct native_image *native_kernel(struct native_set *set, const struct native_file *file,
                                   const char *anchor, uint64_t anchor_address);

/* The symbol that covers an offset, or NULL. */
struct native_symbol *native_symbol_at(struct native_image *image, uint64_t offset);

/* Why an image leaves code unnamed, with the remedy, as a phrase to follow "PATH: ". It is for
 * use after native_symbol_at gave NULL, and is never NULL. */
const char *native_problem(struct native_image *image);

/* The position at an offset, innermost first: inlined functions, and last the one that holds them,
 * each with the line that it had reached. Gives their number, which is 0 with no debug
 * information. The first call for an image reads its DWARF, which may be slow. */
size_t native_lines_at(struct native_image *image, uint64_t offset,
                       struct native_line lines[NATIVE_INLINE_MAX]);

/* Where the next row of the line table starts, after `offset`; or UINT64_MAX. */
uint64_t native_line_end(struct native_image *image, uint64_t offset);

/* How much DWARF that first call would load. It is 0 with none, and also if the DWARF is in a debug
 * package or debuginfod's cache, from where anyone who knows the build id can get it. */
uint64_t native_own_line_bytes(struct native_image *image);

/* Whether it has only its exported symbols. */
bool native_is_stripped(struct native_image *image);

/* Copies it, and gives its size or 0. */
size_t native_build_id(struct native_image *image, uint8_t id[NATIVE_BUILD_ID_MAX]);

/* The parts that are loaded, for `index` from 0 until this gives false. */
bool native_segment(struct native_image *image, size_t index, struct kept_segment *segment);

/* Copies code. False unless all of it could be read. */
bool native_read(struct native_image *image, uint64_t offset, void *bytes, size_t size);

/* The image's CPU as an ELF machine number, or 0. */
uint16_t native_machine(struct native_image *image);

/* Between file offsets and the addresses that the linker gave, as objdump shows them. */
bool native_address_of(struct native_image *image, uint64_t offset, uint64_t *address);
bool native_offset_of(struct native_image *image, uint64_t address, uint64_t *offset);

#endif
