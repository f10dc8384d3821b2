/* The rows of `jitscope list`. */
#ifndef TOOL_WRITE_LISTING_H
#define TOOL_WRITE_LISTING_H

#include "write/table.h"

/* End it with table_end. */
struct table *listing_begin(FILE *out, enum table_format format);

void listing_row(struct table *table, uint64_t address, uint64_t size, const char *name);

#endif
