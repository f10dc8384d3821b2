/* CPython's three formats of line table. Its sources describe them, in Objects/lnotab_notes.txt
 * and, from 3.11, in Objects/locations.md or InternalDocs/code_objects.md. */
#ifndef TOOL_RUNTIME_PYTHON_LINES_H
#define TOOL_RUNTIME_PYTHON_LINES_H

#include <stddef.h>
#include <stdint.h>

/* The line of a code object's two-byte unit, or 0 if it has none. */
uint32_t python_line(int minor, const uint8_t *table, size_t size, uint32_t first_line,
                     uint32_t unit);

#endif
