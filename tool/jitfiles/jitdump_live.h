/* Writes a dump again without its dead code. */
#ifndef TOOL_JITFILES_JITDUMP_LIVE_H
#define TOOL_JITFILES_JITDUMP_LIVE_H

#include "jitfiles/jitdump_file.h"

/* Fills an empty buffer with a dump of what later samples may need: the code that the table still
 * has from this dump or had in its last second, with its patches and sources, and the images. */
void dump_put_live(const struct dump *dump, struct code_table *table, dump_bytes *out);

#endif
