/* The runtime's small pieces of code that are no methods. No event reports them. */
#ifndef TOOL_RUNTIME_DOTNET_STUBS_H
#define TOOL_RUNTIME_DOTNET_STUBS_H

#include "base/range_map.h"
#include "linux/memory.h"

#define STUB_OF_IMAGE "stub Image<MethodCallThunk>"

/* The symbol of the stub at an address, told by its instructions, and its extent. One that is not
 * recognised gets a general symbol, and only that byte. NULL if no code is there. */
const char *stub_recognise(const struct memory *memory, uint64_t address, struct range *extent);

#endif
