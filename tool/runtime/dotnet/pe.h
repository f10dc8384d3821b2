/* The little that offline maps need from a PE file. The layout is Microsoft's "PE Format", and the
 * map's signature is in dotnet/runtime's docs/design/specs/PE-COFF.md. */
#ifndef TOOL_RUNTIME_DOTNET_PE_H
#define TOOL_RUNTIME_DOTNET_PE_H

#include "base/input.h"

enum {
    PE_SIGNATURE_SIZE = 33
};

/* The RVA at which the page at that file offset is mapped. False if no section holds it. */
bool pe_address_of(const struct input *image, uint64_t file_offset, uint64_t *rva);

/* The signature of the image's ReadyToRun map, as hex digits. False if it has none. */
bool pe_map_signature(const struct input *image, char signature[PE_SIGNATURE_SIZE]);

#endif
