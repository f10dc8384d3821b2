/* The heaps and tables of an assembly's metadata (ECMA-335, II.22 and II.24) or of a portable PDB,
 * which has the same form. What lies outside the data reads as 0, or as failed bytes. */
#ifndef TOOL_RUNTIME_DOTNET_METADATA_H
#define TOOL_RUNTIME_DOTNET_METADATA_H

#include "runtime/dotnet/bytes.h"

enum metadata_table {
    TABLE_MODULE = 0x00,
    TABLE_TYPE_REF = 0x01,
    TABLE_TYPE_DEF = 0x02,
    TABLE_METHOD = 0x06,
    TABLE_ASSEMBLY = 0x20,
    TABLE_ASSEMBLY_REF = 0x23,
    TABLE_NESTED_CLASS = 0x29,
    TABLE_DOCUMENT = 0x30,
    TABLE_METHOD_DEBUG = 0x31,
    TABLE_COUNT = 64
};

enum {
    METADATA_MAX_COLUMNS = 9
};

struct metadata {
    struct bytes strings, blobs;
    struct bytes pdb; /* a PDB's own stream, which starts with its id */
    struct {
        struct bytes rows;
        uint32_t count;
        uint8_t row_size, widths[METADATA_MAX_COLUMNS];
    } tables[TABLE_COUNT];
};

/* Keeps pointers into `root`. False if it is no metadata. */
bool metadata_open(struct metadata *metadata, struct bytes root);

/* Rows count from 1, and columns from 0. */
uint32_t metadata_value(const struct metadata *metadata, enum metadata_table table, uint32_t row,
                        unsigned column);

/* The last row whose column is at most `value`, in a table that is sorted by it; or 0. */
uint32_t metadata_search(const struct metadata *metadata, enum metadata_table table,
                         unsigned column, uint32_t value);

struct bytes metadata_text(const struct metadata *metadata, uint32_t index);
struct bytes metadata_blob(const struct metadata *metadata, uint32_t index);

/* The compressed integers of blobs. */
uint32_t metadata_unsigned(struct bytes *in);
int32_t metadata_signed(struct bytes *in);

#endif
