/* Finds a managed frame's caller. The runtime describes prologues as Windows does, on Linux too:
 * see UNWIND_INFO in Microsoft's "x64 exception handling". */
#ifndef TOOL_RUNTIME_DOTNET_UNWIND_H
#define TOOL_RUNTIME_DOTNET_UNWIND_H

#include "base/range_map.h"
#include "runtime/dotnet/bytes.h"
#include "runtime/reader.h"

enum {
    RUNTIME_FUNCTION_SIZE = 12, /* three offsets: its start, its end and its UNWIND_INFO */
    UNWIND_INFO_MAX_SIZE = 4 + 2 * 255,
    EPILOGUE_MAX_SIZE = 48,
    LONGEST_METHOD = 2 << 20 /* a longer one has no name and no caller */
};

/* A method's main body, or one of its funclets. */
struct runtime_function {
    uint64_t start;
    struct range method; /* with all of its funclets */
    struct bytes info;
};

/* Whether the bytes start as an UNWIND_INFO of the runtime's does. */
bool unwind_info_is_sound(struct bytes info);

/* Turns the walk's registers into the caller's. `code` has the instructions at the pc, and matters
 * only if the frame was interrupted. */
bool unwind_function(struct walk *walk, const struct runtime_function *function, struct bytes code);

/* The same for a frame that holds nothing but its return address. */
bool unwind_return(struct walk *walk);

#endif
