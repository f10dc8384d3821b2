/* All that a debugger is told about one function. It is a DWARF 4 compilation unit of its own, so
 * it is encoded once, and an ELF image of any set of functions is little more than copying. */
#ifndef JSCOPE_FORMAT_UNIT_H
#define JSCOPE_FORMAT_UNIT_H

#include "base/buf.h"
#include "jitscope.h"

enum jscope_unit_part {
    JSCOPE_UNIT_NAME, /* with its NUL */
    JSCOPE_UNIT_FRAMES,
    JSCOPE_UNIT_LINES,
    JSCOPE_UNIT_RANGES,
    JSCOPE_UNIT_INFO,
    JSCOPE_UNIT_LINKS, /* the 32-bit places in the info that hold an offset into the ranges */
    JSCOPE_UNIT_PARTS
};

/* The place in a unit's info that holds the offset of its lines. */
#define JSCOPE_UNIT_LINES_LINK 12u

/* The parts follow it in order. All but the name may be empty. */
struct jscope_unit {
    uint64_t start, length;
    uint32_t sizes[JSCOPE_UNIT_PARTS];
};

/* Writes a unit into an empty buffer. */
void jscope_unit_encode(struct jscope_buf *out, const struct jitscope_record *record);

/* The .debug_abbrev section that all units share. */
struct jitscope_part jscope_unit_abbreviations(void);

#endif
