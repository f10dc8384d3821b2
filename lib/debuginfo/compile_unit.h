/* Joins fragments into DWARF sections. Neighbours from one source file share a compilation unit,
 * since GDB searches every compilation unit for each breakpoint, each time that code is added. */
#ifndef JSCOPE_DEBUGINFO_COMPILE_UNIT_H
#define JSCOPE_DEBUGINFO_COMPILE_UNIT_H

#include "debuginfo/fragment.h"

struct jscope_dwarf_sections {
    struct jscope_buf lines, ranges, info;
};

/* Appends to the sections, whose buffers keep any error. */
void jscope_compile_units_put(struct jscope_dwarf_sections *out,
                              const struct jscope_fragment *const *fragments, size_t count);

#endif
