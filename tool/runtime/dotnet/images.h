/* The precompiled code that a process has mapped. */
#ifndef TOOL_RUNTIME_DOTNET_IMAGES_H
#define TOOL_RUNTIME_DOTNET_IMAGES_H

#include "base/number_map.h"
#include "runtime/dotnet/assembly.h"

/* Zero but for the first two at first. */
struct images {
    struct reader_process *process;
    const struct file_opener *opener;
    VEC(struct assembly *) assemblies; /* NULL for a file that is none */
    struct number_map places;          /* the address of a file's path -> its place, plus one */
};

/* The assembly whose code is at an address, and where its image starts; or NULL. */
struct assembly *images_find(struct images *images, uint64_t address, uint64_t *base);
void images_free(struct images *images);

#endif
