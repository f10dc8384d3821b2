/* Lines, inlined calls and unwinding rules, from the DWARF of an ELF file. */
#ifndef TOOL_NATIVE_DWARF_H
#define TOOL_NATIVE_DWARF_H

#include <elfutils/libdw.h>

#include "native/binary.h"

struct native_dwarf;

/* The binary is open, and outlives the result. Nothing is read until it is asked for. */
struct native_dwarf *native_dwarf_new(struct binary *binary);
void native_dwarf_free(struct native_dwarf *dwarf); /* takes NULL too */

/* Like native_lines_at and native_frame_at, for an address that the linker gave. */
size_t native_dwarf_lines(struct native_dwarf *dwarf, uint64_t address,
                          struct native_line lines[NATIVE_INLINE_MAX]);
Dwarf_Frame *native_dwarf_frame(struct native_dwarf *dwarf, uint64_t address);

/* The bytes from an address to the next row of the line table, or 0 if none follows. */
uint64_t native_dwarf_line_size(struct native_dwarf *dwarf, uint64_t address);

/* See native_own_line_bytes. */
uint64_t native_dwarf_own_bytes(struct native_dwarf *dwarf);

#endif
