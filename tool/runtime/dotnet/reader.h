/* Reads .NET 8 to 10 from outside: stacks from its unwind data (frames.h), and names and lines from
 * its events (methods.h), which come through its diagnostics socket (relay.h). */
#ifndef TOOL_RUNTIME_DOTNET_READER_H
#define TOOL_RUNTIME_DOTNET_READER_H

#include "runtime/reader.h"

extern const struct runtime_reader dotnet_reader;

#endif
