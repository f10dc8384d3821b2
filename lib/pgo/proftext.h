/* LLVM's text profile, as TextInstrProfReader reads it: one item a line. Every release reads it. */
#ifndef JSCOPE_PGO_PROFTEXT_H
#define JSCOPE_PGO_PROFTEXT_H

#include "base/writer.h"
#include "pgo/count_table.h"

int jscope_proftext_write(const struct jscope_counts *counts, struct jscope_writer *writer);

/* As jscope_profraw_read. */
int jscope_proftext_read(struct jscope_count_table *table, const void *data, size_t size,
                         struct jscope_reason *reason);

#endif
