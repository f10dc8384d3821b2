/* All that a debugger is told about one function, as fragments of DWARF 4. It is encoded once, and
 * an ELF image of any set of functions is then little more than copying. */
#ifndef JSCOPE_FORMAT_UNIT_H
#define JSCOPE_FORMAT_UNIT_H

#include "base/buf.h"
#include "jitscope.h"

enum jscope_unit_part {
    JSCOPE_UNIT_NAME, /* with its NUL */
    JSCOPE_UNIT_FRAMES,
    JSCOPE_UNIT_OWN_FILE,    /* an entry of a line table's files, which starts with the name */
    JSCOPE_UNIT_OTHER_FILES, /* more of those */
    JSCOPE_UNIT_LINES,       /* whole sequences of a line program */
    JSCOPE_UNIT_RANGES,
    JSCOPE_UNIT_INFO, /* children of a compilation unit */
    JSCOPE_UNIT_LINKS,
    JSCOPE_UNIT_PARTS
};

/* The parts follow it in order. A function with no source has none after its frames. */
struct jscope_unit {
    uint64_t start, length;
    uint32_t own_file_hash;
    uint32_t ends[JSCOPE_UNIT_PARTS]; /* from the start of this header */
};

/* A number that depends on where a part ends up, and is left out until then. One that counts from
 * the other files is a ULEB128; one that counts from the ranges or the info has 32 bits. */
struct jscope_unit_link {
    uint32_t at;   /* from the start of the header; never at the end of a part */
    uint32_t base; /* an enum jscope_unit_part */
    uint32_t value;
};

enum jscope_unit_abbreviation {
    JSCOPE_UNIT_END_OF_CHILDREN,
    JSCOPE_UNIT_COMPILATION,
    JSCOPE_UNIT_FUNCTION,
    JSCOPE_UNIT_CALLEE,
    JSCOPE_UNIT_CALL
};

/* Writes a unit into an empty buffer. */
void jscope_unit_encode(struct jscope_buf *out, const struct jitscope_record *record);

/* The .debug_abbrev section that all units share. */
struct jitscope_part jscope_unit_abbreviations(void);

static inline struct jitscope_part jscope_unit_part(const struct jscope_unit *unit,
                                                    enum jscope_unit_part part)
{
    size_t at = part == JSCOPE_UNIT_NAME ? sizeof *unit : unit->ends[part - 1];
    return (struct jitscope_part){(const unsigned char *)unit + at, unit->ends[part] - at};
}

static inline void jscope_unit_put_address(struct jscope_buf *out, uint64_t address)
{
    uintptr_t word = (uintptr_t)address;
    jscope_buf_put(out, &word, sizeof word);
}

/* An entry of .debug_ranges. A list ends with two zeros. */
static inline void jscope_unit_put_range(struct jscope_buf *out, uint64_t start, uint64_t end)
{
    jscope_unit_put_address(out, start);
    jscope_unit_put_address(out, end);
}

#endif
