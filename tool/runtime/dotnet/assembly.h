/* An assembly's file, and its PDB. */
#ifndef TOOL_RUNTIME_DOTNET_ASSEMBLY_H
#define TOOL_RUNTIME_DOTNET_ASSEMBLY_H

#include "runtime/dotnet/metadata.h"
#include "runtime/dotnet/precompiled.h"

enum {
    GUID_SIZE = 16
};

/* Opens a file by the path that the process knows it by. NULL if it cannot. */
struct file_opener {
    struct input *(*open)(const struct file_opener *opener, const char *path);
    void *context;
};

struct assembly {
    char *path, *name;
    struct input *image;
    struct metadata metadata;
    struct precompiled_code precompiled;
    uint8_t pdb_id[GUID_SIZE]; /* differs from build to build; zeros if it has none */

    struct assembly_pdb *pdb; /* these are read on first use */
    struct number_map tokens;
};

/* NULL if the file is no assembly. */
struct assembly *assembly_open(const struct file_opener *opener, const char *path);
void assembly_close(struct assembly *assembly);

/* The token of the precompiled method that starts at an RVA, or 0 if it is generic. */
uint32_t assembly_token_at(struct assembly *assembly, uint64_t address);

/* The PDB of this very build, which is looked for once. If there is none, `reason` says why, as a
 * no_line_reason does. */
const struct metadata *assembly_pdb(struct assembly *assembly, const struct file_opener *opener,
                                    const char **reason);

#endif
