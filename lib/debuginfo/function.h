/* Encodes the DWARF fragment of one function. */
#ifndef JSCOPE_DEBUGINFO_FUNCTION_H
#define JSCOPE_DEBUGINFO_FUNCTION_H

#include "debuginfo/fragment.h"

/* Writes a fragment into an empty buffer. */
void jscope_function_encode(struct jscope_buf *out, const struct jitscope_record *record);

/* The .debug_abbrev section that all fragments share. */
struct jitscope_part jscope_function_abbreviations(void);

#endif
