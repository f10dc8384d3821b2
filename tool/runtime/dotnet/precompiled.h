/* The tables of an assembly's precompiled code: see "ReadyToRun File Format" in dotnet/runtime's
 * docs/design/coreclr/botr. Addresses are relative to the image's base. */
#ifndef TOOL_RUNTIME_DOTNET_PRECOMPILED_H
#define TOOL_RUNTIME_DOTNET_PRECOMPILED_H

#include "base/input.h"
#include "base/number_map.h"
#include "runtime/dotnet/il_map.h"
#include "runtime/dotnet/unwind.h"

struct precompiled_code {
    const struct input *image;
    uint16_t version;
    struct bytes functions, entry_points, handlers, debug_info;
    struct range thunks; /* they find a method at its first call */
};

/* A header that is absent or damaged gives tables that are empty. */
struct precompiled_code precompiled_open(const struct input *image, struct bytes header);

bool precompiled_function(const struct precompiled_code *tables, uint64_t address,
                          struct runtime_function *function);

/* Maps the start of each method that is not generic to its token. The caller frees it. */
struct number_map precompiled_tokens(const struct precompiled_code *tables, uint32_t method_count);

/* Of the method that starts at the address. Empty if it has none. */
il_map precompiled_il_map(const struct precompiled_code *tables, uint64_t address);

#endif
