#include "ui/listing.h"

#include <inttypes.h>

#include "base/memory.h"

struct table *listing_begin(FILE *out, enum table_format format)
{
    static const struct table_column columns[] = {
        {"address", TABLE_RIGHT}, {"size", TABLE_RIGHT}, {"name", 0}};
    return table_begin(out, format, columns, COUNT_OF(columns));
}

void listing_row(struct table *table, uint64_t address, uint64_t size, const char *name)
{
    char hex[24];
    snprintf(hex, sizeof hex, "0x%" PRIx64, address);
    table_colour(table, TABLE_DIM);
    table_text(table, hex);
    table_number(table, size);
    table_text(table, name);
}
