/* What the parts of the native reader and the unwinder share. Others use native.h.
 *
 * Files are read and never mapped, because a mapped file that shrinks raises SIGBUS. */
#ifndef TOOL_NATIVE_IMAGE_H
#define TOOL_NATIVE_IMAGE_H

#include <elfutils/libdw.h>
#include <gelf.h>

#include "base/memory.h"
#include "native/native.h"

struct native_elf {
    Elf *elf; /* NULL if it is not open */
    int descriptor;
    char *path;
};

struct native_set {
    char *folder, *kernel_release;
    int64_t finished;
    void *by_description; /* a tsearch tree that owns the images */
};

struct native_image {
    struct native_set *set;
    struct native_file wanted;
    bool is_kernel;
    char *anchor;
    uint64_t anchor_address;

    bool tried, tried_debug;
    char *problem; /* why it could not be opened */
    struct native_elf binary, debug;
    uint16_t machine;
    uint64_t entry;
    VEC(GElf_Phdr) segments;

    /* Each is made on first use. */
    struct native_symbols *symbols;
    struct native_dwarf *dwarf;
    struct native_kernel *kernel;
};

/* native.c: whether an offset is in the few instructions at which a process starts. */
bool native_is_start(struct native_image *image, uint64_t offset);

/* native_files.c */
bool native_open(struct native_image *image); /* false sets `problem`, unless it is the kernel */
struct native_elf *native_open_debug(struct native_image *image); /* or NULL */
void native_close(struct native_elf *file);
Elf_Scn *native_section(Elf *elf, const char *name, GElf_Shdr *header); /* if it has contents */
bool native_same_build_id(const struct native_file *wanted, const void *id, size_t size);
bool native_same_release(const struct native_set *set);

/* native_symbols.c */
struct native_symbol *native_elf_symbol_at(struct native_image *image, uint64_t address);
/* The same without PLT entries. */
struct native_symbol *native_table_symbol_at(struct native_image *image, uint64_t address);
bool native_is_stripped(struct native_image *image);
void native_symbols_free(struct native_symbols *symbols);
/* The caller frees these. A symbol's name comes without its version, or is NULL. */
char *native_symbol_name(const struct native_elf *file, size_t strings, const GElf_Sym *symbol);
char *native_demangle(const char *name);

/* native_plt.c: the PLT entry at an address. The caller frees its name. */
bool native_plt_entry(struct native_image *image, uint64_t address, struct native_symbol *entry);

/* native_dwarf.c: the unwinding rules at an offset, which the caller frees, or NULL. */
Dwarf_Frame *native_frame_at(struct native_image *image, uint64_t offset);
void native_dwarf_free(struct native_dwarf *dwarf);

/* native_kernel.c */
struct native_symbol *native_kernel_symbol_at(struct native_image *image, uint64_t address);
void native_kernel_free(struct native_kernel *kernel);

#endif
