/* Finds the symbol at an address in an ELF file's symbol table. */
#ifndef TOOL_NATIVE_SYMBOLS_H
#define TOOL_NATIVE_SYMBOLS_H

#include "native/binary.h"
#include "native/demangle.h"

struct native_symbols;

/* The binary is open, and outlives the result. */
struct native_symbols *symbols_new(struct binary *binary);
void symbols_free(struct native_symbols *symbols); /* takes NULL too */

/* The same pointer for every address in one symbol; or NULL. */
struct native_symbol *symbols_find(struct native_symbols *symbols, uint64_t address);

/* Whether there are only the exported symbols, or none. */
bool symbols_are_stripped(const struct native_symbols *symbols);

/* Without its version, or NULL. The caller frees it. */
char *native_symbol_name(const struct elf_file *file, size_t strings, const GElf_Sym *symbol);

#endif
