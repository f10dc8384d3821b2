/* Spells a method as the runtime's perf map does, without its tier:
 * `instance string [App] Space.Type::Method(class [System.Runtime]System.Uri,int32)`.
 *
 * Events spell a signature differently, and leave out its types' assemblies. So it is spelled from
 * the assembly's metadata where there is one. */
#ifndef TOOL_RUNTIME_DOTNET_SYMBOL_H
#define TOOL_RUNTIME_DOTNET_SYMBOL_H

#include "runtime/dotnet/metadata.h"

/* What an event says of a method. */
struct method_names {
    const char *type, *name, *signature;
    uint32_t token;
};

/* Whether the token is that method's in this metadata. */
bool symbol_is_defined(const struct method_names *names, const struct metadata *metadata);

/* The type and the name that an event would give. The caller frees both. */
void symbol_read_names(const struct metadata *metadata, uint32_t token, char **type, char **name);

/* `metadata` defines the method, or is NULL. The caller frees the result. */
char *symbol_spell(const struct method_names *names, const char *assembly,
                   const struct metadata *metadata);

#endif
