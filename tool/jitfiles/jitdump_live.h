/* Writes a dump again without its dead code. */
#ifndef TOOL_JITFILES_JITDUMP_LIVE_H
#define TOOL_JITFILES_JITDUMP_LIVE_H

#include "jitfiles/jitdump_file.h"

/* Fills an empty buffer with a dump of what later samples may need: the code that the table still
 * has from this dump, with its patches and sources, and the images. Code that died in the dump's
 * last second stays too, unless that was before `earliest`, the time of the first sample to come.
 */
void dump_put_live(const struct dump *dump, struct code_table *table, uint64_t earliest,
                   dump_bytes *out);

#endif
