/* The rows of `jitscope list`. */
#ifndef TOOL_UI_LISTING_H
#define TOOL_UI_LISTING_H

#include "ui/table.h"

/* End it with table_end. */
struct table *listing_begin(FILE *out, enum table_format format);

void listing_row(struct table *table, uint64_t address, uint64_t size, const char *name);

#endif
