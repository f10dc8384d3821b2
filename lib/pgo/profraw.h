/* LLVM's raw profile, as InstrProfData.inc defines it, for 64-bit pointers and in this machine's
 * byte order: a header, a record for each function, counters, names, and the values of sites. */
#ifndef JSCOPE_PGO_PROFRAW_H
#define JSCOPE_PGO_PROFRAW_H

#include "base/writer.h"
#include "pgo/count_table.h"

#define JSCOPE_PROFRAW_MAGIC 0xff6c70726f667281u
#define JSCOPE_PROFRAW_OLDEST 8u
#define JSCOPE_PROFRAW_NEWEST 11u
#define JSCOPE_PROFRAW_MAX_WORDS 19u
#define JSCOPE_PROFRAW_NAME_SEPARATOR 1

/* The header's words that every version has in one place. */
enum jscope_profraw_word {
    JSCOPE_PROFRAW_WORD_MAGIC,
    JSCOPE_PROFRAW_WORD_VERSION,
    JSCOPE_PROFRAW_WORD_BINARY_IDS_SIZE,
    JSCOPE_PROFRAW_WORD_RECORDS,
    JSCOPE_PROFRAW_WORD_PADDING_BEFORE,
    JSCOPE_PROFRAW_WORD_COUNTERS,
    JSCOPE_PROFRAW_WORD_PADDING_AFTER,
    JSCOPE_PROFRAW_FIXED_WORDS
};

/* How every record starts. */
struct jscope_profraw_record {
    uint64_t name_ref, hash;
    uint64_t counters; /* their address, less the record's */
};

struct jscope_profraw_layout {
    /* Words of the header. Its last is the highest kind of site. */
    uint8_t words;
    uint8_t names_size;   /* the counters' address, less the records', is the next */
    uint32_t unsupported; /* a bit for each word that sizes a section which we lack */
    /* Bytes of a record. */
    uint8_t record_size;
    uint8_t address;
    uint8_t counter_count; /* 32 bits, followed by a 16-bit number of sites for each kind */
    uint8_t kinds;
};

const struct jscope_profraw_layout *jscope_profraw_layout(uint64_t version); /* or NULL */

/* Writes what comes before the names, in a raw profile and in a coverage object. `length` is that
 * of all names with their separators. */
void jscope_profraw_put_names_head(struct jscope_buf *buf, uint64_t length);

int jscope_profraw_write(const struct jscope_counts *counts, uint32_t version,
                         struct jscope_writer *writer);

bool jscope_profraw_is(const void *data, size_t size);

/* Adds untrusted bytes to a table, which an error leaves partly filled. Every error but -ENOMEM
 * has a reason: -EBADMSG for damage, -ENOTSUP for another kind, -EEXIST for clashing layouts. */
int jscope_profraw_read(struct jscope_count_table *table, const void *data, size_t size,
                        struct jscope_reason *reason);

#endif
