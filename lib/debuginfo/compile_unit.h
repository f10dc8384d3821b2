/* Joins units into DWARF sections. Neighbours from one source file share a compilation unit, since
 * GDB searches every compilation unit for each breakpoint, each time that code is added. */
#ifndef JSCOPE_FORMAT_UNIT_JOIN_H
#define JSCOPE_FORMAT_UNIT_JOIN_H

#include "debuginfo/fragment.h"

struct jscope_unit_sections {
    struct jscope_buf lines, ranges, info;
};

/* Appends to the sections, whose buffers keep any error. */
void jscope_unit_join(struct jscope_unit_sections *out, const struct jscope_unit *const *units,
                      size_t count);

#endif
