/* The parts of a PE file, which is what an assembly is. The layout is Microsoft's "PE Format", and
 * the debug entries are in dotnet/runtime's docs/design/specs/PE-COFF.md. */
#ifndef TOOL_RUNTIME_DOTNET_PE_H
#define TOOL_RUNTIME_DOTNET_PE_H

#include "base/input.h"
#include "runtime/dotnet/bytes.h"

enum {
    PE_SIGNATURE_SIZE = 33
};

/* The RVA at which the page at that file offset is mapped. False if no section holds it. */
bool pe_address_of(const struct input *image, uint64_t file_offset, uint64_t *rva);

/* The rest of the section from an RVA on. */
struct bytes pe_bytes_at(const struct input *image, uint64_t rva);

/* What an entry of the data directory points to. */
struct bytes pe_directory(const struct input *image, unsigned number);

/* The data of the first debug entry of a type. */
struct bytes pe_debug_data(const struct input *image, uint32_t type);

/* The signature of the image's ReadyToRun map, as hex digits. False if it has none. */
bool pe_map_signature(const struct input *image, char signature[PE_SIGNATURE_SIZE]);

#endif
