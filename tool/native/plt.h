/* Names the entries of a PLT, which have no symbols. */
#ifndef TOOL_NATIVE_PLT_H
#define TOOL_NATIVE_PLT_H

#include "base/memory.h"
#include "native/symbols.h"

/* The entries that were found so far. Zero is empty. */
struct plt {
    VEC(struct native_symbol *) entries;
};

void plt_free(struct plt *plt);

/* The same pointer for every address in one entry; or NULL. */
struct native_symbol *plt_find(struct plt *plt, struct binary *binary,
                               struct native_symbols *symbols, uint64_t address);

#endif
