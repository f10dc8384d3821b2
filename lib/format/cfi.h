/* Call frame information. Frame notes and ready-made tables both become one checked form, a
 * record's `unwind` bytes, which does not depend on where the code is; frames.h reads it. */
#ifndef JSCOPE_FORMAT_CFI_H
#define JSCOPE_FORMAT_CFI_H

#include "base/buf.h"
#include "base/reason.h"
#include "jitscope.h"

enum jscope_frame_note_type {
    JSCOPE_FRAME_ADDRESS,
    JSCOPE_FRAME_SAVED,
    JSCOPE_FRAME_PROLOGUE,
    JSCOPE_FRAME_RETURN /* `reg` holds its length */
};

struct jscope_frame_note {
    uint32_t offset, type, reg;
    int32_t distance;
};

/* The part of a piece of code that becomes one entry: all of it, unless it has named ranges. */
struct jscope_cfi_piece {
    uint64_t code_start, code_length;
    uint32_t offset, length;
    uint64_t eh_frame_shift; /* from a copy of the table, to the address that it was made for */
};

/* Each appends the piece's `unwind` bytes to `out`, or nothing if no frames are known for it, or
 * gives -EBADMSG with a reason, or the buffer's error. The notes are sorted by offset, and none
 * lies beyond the code; a piece checks those that it needs. On CPUs other than x86-64 and AArch64
 * no frames are ever known. */
int jscope_cfi_from_notes(struct jscope_buf *out, const struct jscope_frame_note *notes,
                          size_t count, const struct jscope_cfi_piece *piece,
                          struct jscope_reason *reason);
int jscope_cfi_from_eh_frame(struct jscope_buf *out, const void *eh_frame, size_t size,
                             const struct jscope_cfi_piece *piece, struct jscope_reason *reason);

/* Appends the data of a jitdump's unwinding record for a record with `unwind` bytes: an .eh_frame
 * and then its header, both placed as if they followed the code at a multiple of 8. Gives the size
 * of the header. The bytes may come from another process, so damage must do no harm. */
uint32_t jscope_cfi_put_jitdump(struct jscope_buf *out, const struct jitscope_record *record);

#endif
