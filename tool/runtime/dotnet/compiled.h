/* Finds the unwind data of code that the JIT compiled, in the process's memory. */
#ifndef TOOL_RUNTIME_DOTNET_COMPILED_H
#define TOOL_RUNTIME_DOTNET_COMPILED_H

#include "runtime/dotnet/unwind.h"

struct compiled_code;

struct compiled_code *compiled_new(const struct memory *memory);
void compiled_free(struct compiled_code *code);

/* Time has passed, in which methods may have been freed. */
void compiled_expire(struct compiled_code *code);

/* For the walk's frame in hand. The result lasts until the next call. */
bool compiled_function(struct compiled_code *code, const struct walk *walk,
                       struct runtime_function *function);

#endif
