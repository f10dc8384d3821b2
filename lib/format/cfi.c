#include "format/cfi.h"

int jscope_cfi_from_notes(struct jscope_buf *out, const struct jscope_frame_note *notes,
                          size_t count, const struct jscope_cfi_piece *piece,
                          struct jscope_reason *reason)
{
    (void)out, (void)notes, (void)count, (void)piece, (void)reason;
    return 0;
}

int jscope_cfi_from_eh_frame(struct jscope_buf *out, const void *eh_frame, size_t size,
                             const struct jscope_cfi_piece *piece, struct jscope_reason *reason)
{
    (void)out, (void)eh_frame, (void)size, (void)piece, (void)reason;
    return 0;
}

uint32_t jscope_cfi_put_jitdump(struct jscope_buf *out, const struct jitscope_record *record)
{
    (void)out, (void)record;
    return 0;
}
