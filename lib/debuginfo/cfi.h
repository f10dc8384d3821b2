/* Call frame information (CFI), which tells an unwinder how to find a function's caller. The host
 * gives it as frame notes or as an .eh_frame. Both are checked and converted to one form that does
 * not depend on the code's address: a record's `unwind` bytes, which frames.h describes. */
#ifndef JSCOPE_DEBUGINFO_CFI_H
#define JSCOPE_DEBUGINFO_CFI_H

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

/* The bytes of the reported code that become one entry: all of them, unless it has named ranges. */
struct jscope_cfi_range {
    uint64_t code_start, code_length;
    uint32_t offset, length;
};

/* A table, or else notes that are sorted by offset, none of which lies beyond the code. */
struct jscope_cfi_source {
    const void *eh_frame;
    size_t eh_frame_size;
    uint64_t eh_frame_shift; /* from a copy of the table, to the address that it was made for */
    const struct jscope_frame_note *notes;
    size_t note_count;
};

/* Keeps work that later ranges and functions can reuse. It is defined in cfi_state.h. */
struct jscope_cfi_cache;

/* Appends the range's `unwind` bytes to `out`. It appends nothing if no frames are known, as is
 * always so on CPUs other than x86-64 and AArch64. Gives -EBADMSG or -ENOMEM with a reason.
 *
 * Pass every range of the code, in order. An .eh_frame must not change until the cache is freed. */
int jscope_cfi_put(struct jscope_buf *out, struct jscope_cfi_cache *cache,
                   const struct jscope_cfi_source *source, const struct jscope_cfi_range *range,
                   struct jscope_reason *reason);

/* Appends the data of a jitdump's unwinding record for a record with `unwind` bytes: an .eh_frame
 * and then its header, both placed as if they followed the code at a multiple of 8. Gives the size
 * of the header. The bytes may come from another process, so damage must do no harm. */
uint32_t jscope_cfi_put_jitdump(struct jscope_buf *out, const struct jitscope_record *record);

#endif
