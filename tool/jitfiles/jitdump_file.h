/* One open jitdump, and the parsers of its records. */
#ifndef TOOL_JITFILES_JITDUMP_FILE_H
#define TOOL_JITFILES_JITDUMP_FILE_H

#include <string.h>

#include "base/memory.h"
#include "base/number_map.h"
#include "format/jitdump_layout.h"
#include "jitfiles/jitdump.h"
#include "model/finding.h"

enum {
    DUMP_PREFIX_SIZE = sizeof(struct jscope_jitdump_prefix),
    DUMP_MOVE_SIZE = 64,
    DUMP_COUNTER_TIME = 0x1,        /* in the header's flags */
    DUMP_SAMPLY_INLINES = 827346260 /* the id of an experimental samply's record */
};

/* The offsets of the records that describe one piece of code; 0 for one that is absent. */
struct dump_group {
    size_t load, lines, notes, unwinding;
};

struct dump {
    struct code_origin origin;
    struct input *input;
    bool swapped;
    bool staging;
    struct jscope_jitdump_header header; /* in our byte order */
    char *real_path;
    struct jitdump_summary summary;

    /* If a piece of code has only a load, its `place` is the offset of that. Otherwise it is an
     * index into these. */
    VEC(struct dump_group) groups;
    void (*split_name)(const char *symbol, struct name_parts *parts); /* or NULL */
    bool bias_known;
    uint64_t bias;
};

struct dump_record {
    size_t offset;
    uint32_t id, size;
    uint64_t time;
};

struct dump_load {
    uint32_t pid;
    uint64_t vma, address, length, index;
    const char *name;
    size_t name_length;
    const uint8_t *bytes; /* NULL if the writer left them out */
    size_t padding;
    size_t shift; /* of the fields after a tid that is too wide */
};

/* The caller has checked the offset against the file's size. */
static inline uint32_t dump_u32(const struct dump *dump, size_t offset)
{
    uint32_t value;
    memcpy(&value, dump->input->data + offset, sizeof value);
    return dump->swapped ? __builtin_bswap32(value) : value;
}

static inline uint64_t dump_u64(const struct dump *dump, size_t offset)
{
    uint64_t value;
    memcpy(&value, dump->input->data + offset, sizeof value);
    return dump->swapped ? __builtin_bswap64(value) : value;
}

static inline bool dump_is_v8(const struct dump *dump)
{
    return dump->header.reserved == 0xdeadbeef;
}

/* ---- jitdump_header.c ---- */

/* Fills in the dump's header and byte order. Gives false if its input is no dump. */
bool dump_read_header(struct dump *dump, struct findings *findings);

/* ---- jitdump_record.c ---- */

/* Whether a record lies wholly inside the file at this offset. */
bool dump_record_at(const struct dump *dump, size_t offset, struct dump_record *record);

/* Whether it has the layout of a load, in any dialect. */
bool dump_parse_load(const struct dump *dump, const struct dump_record *record,
                     struct dump_load *load);

struct dump_group dump_group_of(const struct dump *dump, const struct code *code);

/* Gives false if the load has changed since it was first read. */
bool dump_load_of(const struct dump *dump, const struct dump_group *group, struct dump_load *load);

/* The type of one of our extensions; 0 for any other record, and -1 for an unknown version. */
int dump_extension_type(const struct dump *dump, const struct dump_record *record);

/* Whether the end of the file, or something like a record, follows the record. */
bool dump_leads_on(const struct dump *dump, const struct dump_record *record);

/* The first offset from `from` on where a record very likely begins, or the file's size. `time` is
 * that of the last sound record, or 0. */
size_t dump_resynchronise(const struct dump *dump, size_t from, uint64_t time);

/* ---- jitdump_staging.c ---- */

/* The records that are in both a dump and its staging file. Zero is no staging file. */
struct dump_overlap {
    const struct dump *staging;
    bool merged; /* the records of both files are in one dump, so any repeat is a drained one */
    struct number_map records;
};

void dump_overlap_begin(struct dump_overlap *overlap, const struct dump *staging);

/* Whether a record of the staging file is also in the main dump. Call it for every record, those of
 * the main dump first. */
bool dump_is_drained(struct dump_overlap *overlap, const struct dump *dump,
                     const struct dump_record *record);

/* Whether the rest of the main dump is the start of a record that the staging file has whole. */
bool dump_is_tail_staged(const struct dump_overlap *overlap, const struct dump *dump,
                         size_t offset);

/* ---- jitdump_walk.c ---- */

struct dump_walk {
    struct code_table *table;
    const struct jitdump_options *options;
    struct findings *findings;
    struct jitdump_summary *summary;
};

void dump_walk(const struct dump_walk *walk, struct dump *dump, struct dump_overlap *overlap);

/* The same in steps, for a dump that grows. Each run goes on from where the last one stopped. */
struct walker *dump_walker_new(struct code_table *table, struct dump *dump,
                               struct dump_overlap *overlap);
void dump_walker_run(struct walker *walker, const struct dump_walk *walk);
void dump_walker_free(struct walker *walker);

/* ---- jitdump_lines.c ---- */

struct dump_line {
    uint64_t address;
    uint32_t line, column;
    const char *file;
    size_t file_length;
    bool junk; /* the file's name is not text */
};

struct dump_lines {
    VEC(struct dump_line) entries;
    bool same_file; /* it uses the marker for a repeated name */
};

/* Reads the group's table into `lines`, which may be reused. Gives false if it is malformed. */
bool dump_parse_lines(const struct dump *dump, const struct dump_group *group,
                      const struct dump_load *load, struct dump_lines *lines);

/* What the writer adds to every line's address. */
uint64_t dump_line_bias(struct dump *dump);

/* ---- jitdump_detail.c ---- */

struct dump_unwinding {
    const uint8_t *data;
    uint64_t size, header_size, mapped_size;
    bool header_first;
};

/* Gives false if the record is malformed. */
bool dump_parse_unwinding(const struct dump *dump, size_t offset, struct dump_unwinding *unwinding);

void dump_decode(struct code_origin *origin, const struct code *code, struct code_detail *detail);

/* ---- jitdump_notes.c ---- */

typedef VEC(char) dump_bytes;

/* Fills an empty buffer with the record at that offset, as a valid struct jscope_detail for code
 * of that length. If the record is malformed, it gives false and leaves the buffer empty. */
bool dump_parse_notes(const struct dump *dump, size_t offset, uint64_t length, dump_bytes *detail);

/* ---- jitdump_event.c ---- */

/* Gives false if the record is malformed, or of a kind that is not known. */
bool dump_parse_event(const struct dump *dump, const struct dump_record *record,
                      struct compiler_event *event);

/* ---- jitdump_check.c ---- */

/* The slower checks, of the header and of the code that the table has from this dump. */
void dump_check(struct dump *dump, struct code_table *table, struct findings *findings);

#endif
