/* The object file from which llvm-cov learns which source each counter stands for: format 6 of
 * LLVM's "Code Coverage Mapping Format", the newest that LLVM 14 reads. */
#ifndef JSCOPE_PGO_COVMAP_H
#define JSCOPE_PGO_COVMAP_H

#include "base/writer.h"
#include "pgo/symtab.h"

struct jscope_covmap {
    const char *file;
    size_t size; /* of the whole allocation */
    uint32_t count;
    struct jitscope_region regions[]; /* sorted, and followed by the file's name */
};

/* What is wrong with a region, or NULL. */
const char *jscope_covmap_fault(const struct jitscope_region *region, uint32_t counter_count);

/* Copies sound regions, of the file that `folder` and `file` name together. NULL without memory. */
struct jscope_covmap *jscope_covmap_new(const struct jscope_heap *heap, const char *folder,
                                        const char *file, const struct jitscope_region *regions,
                                        uint32_t count);
void jscope_covmap_free(const struct jscope_heap *heap, struct jscope_covmap *map);

/* Gives NULL for a function with no regions. */
typedef const struct jscope_covmap *jscope_covmap_fn(const struct jscope_shape *shape);

/* Only the latest function of a name is written. *hidden is set to a name that had others. */
int jscope_covmap_write(const struct jscope_symtab *symtab, jscope_covmap_fn *map_of,
                        struct jscope_writer *writer, const struct jscope_name **hidden);

#endif
