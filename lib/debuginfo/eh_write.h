/* Writes a record's frames as an .eh_frame (Linux Standard Base, "Exception Frames"). */
#ifndef JSCOPE_DEBUGINFO_EH_WRITE_H
#define JSCOPE_DEBUGINFO_EH_WRITE_H

#include "base/buf.h"
#include "jitscope.h"

enum jscope_eh_reader {
    JSCOPE_EH_DEBUGGER, /* absolute pointers */
    JSCOPE_EH_UNWINDER, /* the same, with personalities and LSDAs */
    JSCOPE_EH_PERF      /* relative pointers, as if the table followed the code */
};

/* Appends CIEs and FDEs, each a multiple of 8 bytes, and no terminator. Gives how many FDEs. */
uint32_t jscope_eh_write(struct jscope_buf *out, const struct jitscope_record *record,
                         enum jscope_eh_reader reader);

/* Steps through the FDEs that jscope_eh_write wrote at `table`, starting with `fde` NULL. */
const unsigned char *jscope_eh_next_fde(const unsigned char *table, const unsigned char *fde);

/* How far perf takes the table to be from the start of the code. */
static inline uint64_t jscope_eh_perf_offset(const struct jitscope_record *record)
{
    return (record->length + 7) / 8 * 8;
}

#endif
