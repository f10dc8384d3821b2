/* A fragment is one function's share of each DWARF 4 section, with its name and its .eh_frame. It
 * is encoded once, when the function is reported. An ELF image for any set of functions can then be
 * built mostly by copying their fragments. */
#ifndef JSCOPE_DEBUGINFO_FRAGMENT_H
#define JSCOPE_DEBUGINFO_FRAGMENT_H

#include "base/buf.h"
#include "jitscope.h"

enum jscope_fragment_part {
    JSCOPE_FRAGMENT_NAME, /* with its NUL */
    JSCOPE_FRAGMENT_FRAMES,
    JSCOPE_FRAGMENT_OWN_FILE,    /* an entry of a line table's files, which starts with the name */
    JSCOPE_FRAGMENT_OTHER_FILES, /* more of those */
    JSCOPE_FRAGMENT_LINES,       /* whole sequences of a line program */
    JSCOPE_FRAGMENT_RANGES,
    JSCOPE_FRAGMENT_INFO, /* children of a compilation unit */
    JSCOPE_FRAGMENT_LINKS,
    JSCOPE_FRAGMENT_PARTS
};

/* The parts follow this header, in order. For a function with no source, those after the frames are
 * empty. */
struct jscope_fragment {
    uint64_t start, length;
    uint32_t own_file_hash;
    uint32_t ends[JSCOPE_FRAGMENT_PARTS]; /* from the start of this header */
};

/* A relocation: a number that is inserted only when fragments are joined, since it depends on where
 * a part lands. It is `value` plus the place of the part `base`. For the other files it is a
 * ULEB128, and for the ranges and the info it has 32 bits. */
struct jscope_fragment_link {
    uint32_t at;   /* from the start of the header; never at the end of a part */
    uint32_t base; /* an enum jscope_fragment_part */
    uint32_t value;
};

enum jscope_abbrev {
    JSCOPE_ABBREV_END_OF_CHILDREN,
    JSCOPE_ABBREV_COMPILE_UNIT,
    JSCOPE_ABBREV_FUNCTION,
    JSCOPE_ABBREV_CALLEE,
    JSCOPE_ABBREV_CALL
};

static inline struct jitscope_part jscope_fragment_part(const struct jscope_fragment *fragment,
                                                        enum jscope_fragment_part part)
{
    size_t at = part == JSCOPE_FRAGMENT_NAME ? sizeof *fragment : fragment->ends[part - 1];
    return (struct jitscope_part){(const unsigned char *)fragment + at, fragment->ends[part] - at};
}

static inline void jscope_fragment_put_address(struct jscope_buf *out, uint64_t address)
{
    uintptr_t word = (uintptr_t)address;
    jscope_buf_put(out, &word, sizeof word);
}

/* An entry of .debug_ranges. A list ends with two zeros. */
static inline void jscope_fragment_put_range(struct jscope_buf *out, uint64_t start, uint64_t end)
{
    jscope_fragment_put_address(out, start);
    jscope_fragment_put_address(out, end);
}

/* Debuggers print names as they are, so control characters are escaped. */
static inline void jscope_fragment_put_string(struct jscope_buf *out, const char *text)
{
    jscope_buf_put_escaped(out, text, strlen(text));
    jscope_buf_put_u8(out, 0);
}

/* Records that a number must be inserted at the current end of `out`. */
static inline void jscope_fragment_put_link(struct jscope_buf *links, const struct jscope_buf *out,
                                            enum jscope_fragment_part base, uint32_t value)
{
    struct jscope_fragment_link link = {(uint32_t)out->size, base, value};
    jscope_buf_put(links, &link, sizeof link);
}

#endif
