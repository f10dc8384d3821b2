/* Notes as the host gave them: in any order, and not yet checked against the code's length. */
#ifndef JSCOPE_CORE_NOTES_H
#define JSCOPE_CORE_NOTES_H

#include <stdbool.h>

#include "base/buf.h"
#include "jitscope.h"

/* Every row but a call begins with its offset. Texts are offsets into `strings`. */
enum jscope_note_table {
    JSCOPE_NOTES_LINES,   /* struct jitscope_line */
    JSCOPE_NOTES_INLINED, /* struct jitscope_inlined */
    JSCOPE_NOTES_IR,      /* struct jitscope_ir; with an opcode, the text is only its operands */
    JSCOPE_NOTES_RANGES,  /* also struct jitscope_ir, so that ranges can be shown as IR */
    JSCOPE_NOTES_FRAMES,  /* struct jscope_frame_note */
    JSCOPE_NOTES_CALLS,   /* struct jitscope_call */
    JSCOPE_NOTES_TABLES
};

#define JSCOPE_NO_OPCODE UINT32_MAX

struct jitscope_notes {
    uint32_t wants; /* first, where the public header's inline test finds it; 0 after an error */
    int error;
    const char *problem;
    struct jitscope *scope;
    uint32_t count;
    uint32_t recent_files[4]; /* newest first */
    uint32_t unordered;       /* a bit for each table whose offsets do not rise strictly */
    uint32_t unsorted;        /* and for each in which they even fall */
    uint64_t ends[JSCOPE_NOTES_TABLES]; /* each one's last offset, plus 1 */
    struct jscope_buf tables[JSCOPE_NOTES_TABLES];
    struct jscope_buf strings;
};

extern const size_t jscope_note_sizes[JSCOPE_NOTES_TABLES]; /* of a row */

/* Finds the rows of a table from offset `first` up to `end`, or gives -ENOMEM. It sorts the table
 * in place, which does not change its meaning, so that the next search is quick. */
int jscope_notes_between(const struct jitscope_notes *notes, enum jscope_note_table table,
                         uint64_t first, uint64_t end, struct jitscope_part *rows);

static inline uint32_t jscope_row_offset(const void *rows, size_t size, size_t index)
{
    return *(const uint32_t *)(const void *)((const char *)rows + index * size);
}

static inline bool jscope_row_is_before(const void *a, const void *b)
{
    return *(const uint32_t *)a < *(const uint32_t *)b;
}

#endif
