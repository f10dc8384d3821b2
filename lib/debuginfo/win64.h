/* The UNWIND_INFO of Windows on x86-64 (Microsoft's "x64 exception handling").
 *
 * It describes one prologue, after which the frame must not change. Epilogues are left out, since
 * Windows recognises their instructions. */
#ifndef JSCOPE_DEBUGINFO_WIN64_H
#define JSCOPE_DEBUGINFO_WIN64_H

#include "base/reason.h"
#include "debuginfo/frames.h"

#define JSCOPE_WIN64_MAX_SLOTS 254u

struct jscope_win64_info {
    uint32_t size; /* of `bytes`, a multiple of 4 */
    unsigned char bytes[4 + 2 * JSCOPE_WIN64_MAX_SLOTS];
};

/* Encodes the frame that jscope_frames_next just gave, or gives -EBADMSG and says why not. */
int jscope_win64_encode(struct jscope_win64_info *info, struct jscope_frames *frames,
                        const struct jscope_frame *frame, struct jscope_reason *reason);

/* The same result for all of a record's frames. */
int jscope_win64_check(const struct jitscope_record *record, struct jscope_reason *reason);

#endif
