/* Which IL each piece of a method's machine code came from. */
#ifndef TOOL_RUNTIME_DOTNET_IL_MAP_H
#define TOOL_RUNTIME_DOTNET_IL_MAP_H

#include <stdint.h>

#include "base/memory.h"

/* Holds until the next native offset. */
struct il_entry {
    uint32_t native_offset;
    int32_t il_offset; /* negative in a prologue, an epilogue, or code that has no IL */
};

typedef VEC(struct il_entry) il_map; /* in any order */

#endif
