/* The lines of a method, from a portable PDB: see "Portable PDB v1.0: Format Specification" in
 * dotnet/runtime's docs/design/specs. */
#ifndef TOOL_RUNTIME_DOTNET_PDB_H
#define TOOL_RUNTIME_DOTNET_PDB_H

#include "base/interner.h"
#include "runtime/dotnet/metadata.h"

/* Holds from its IL offset until the next one's. */
struct sequence_point {
    uint32_t il_offset;
    uint32_t line, column; /* 0 in code that the compiler made up */
    const char *file;
};

typedef VEC(struct sequence_point) sequence_points;

/* In order of offset, and empty if they are damaged. `files` keeps the files' names. */
sequence_points pdb_read_points(const struct metadata *pdb, uint32_t token, struct interner *files);

/* The point that holds at an IL offset, or NULL. */
const struct sequence_point *pdb_find_point(const sequence_points *points, uint32_t il_offset);

#endif
