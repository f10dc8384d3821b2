/* Finds the ELF file that was recorded, and its separate debug file, on this machine's disks.
 * Files are read and never mapped, because a mapped file that shrinks raises SIGBUS. */
#ifndef TOOL_NATIVE_BINARY_H
#define TOOL_NATIVE_BINARY_H

#include <gelf.h>

#include "base/memory.h"
#include "native/native.h"

struct elf_file {
    Elf *elf; /* NULL if it is not open */
    int descriptor;
    char *path;
};

/* Set the first two fields and zero the rest. Others may read it once binary_open has succeeded. */
struct binary {
    const struct native_origin *origin;
    struct native_file wanted;

    bool tried, tried_debug;
    bool debug_is_public; /* it was found by its build id */
    char *problem;        /* why the file could not be opened */
    struct elf_file file, debug, debugdata;
    uint16_t machine;
    uint64_t entry;
    VEC(GElf_Phdr) segments;
};

/* Only the first call does any work. If the file is gone, it still succeeds with the segments that
 * the recording kept, through which a debug file can be used. */
bool binary_open(struct binary *binary);
void binary_adopt(struct binary *binary, int descriptor); /* takes it over */
void binary_close(struct binary *binary);

/* The separate debug file, or NULL. */
struct elf_file *binary_debug_file(struct binary *binary);

/* The file in its .gnu_debugdata, or NULL. Call it once. */
struct elf_file *binary_debugdata(struct binary *binary);

/* That of the open file, or else the recorded one. Gives its size or 0. */
size_t binary_build_id(struct binary *binary, uint8_t id[NATIVE_BUILD_ID_MAX]);

/* These open the binary if need be, and are the same as their namesakes in native.h. */
bool binary_read(struct binary *binary, uint64_t offset, void *bytes, size_t size);
bool binary_address_of(struct binary *binary, uint64_t offset, uint64_t *address);
bool binary_offset_of(struct binary *binary, uint64_t address, uint64_t *offset);

/* The section of that name, if it has contents; or NULL. */
Elf_Scn *native_section(Elf *elf, const char *name, GElf_Shdr *header);

bool native_same_build_id(const struct native_file *wanted, const void *id, size_t size);

/* Whether the recording is from a kernel with the running one's release. */
bool native_same_release(const struct native_origin *origin);

#endif
