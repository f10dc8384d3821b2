/* Encodes jitdump records; jitdump_layout.h says where they are specified. */
#ifndef JSCOPE_FORMAT_JITDUMP_H
#define JSCOPE_FORMAT_JITDUMP_H

#include <stdbool.h>

#include "base/buf.h"
#include "format/compiler_event.h"
#include "format/jitdump_layout.h"
#include "jitscope.h"

struct jscope_jitdump_code {
    const struct jitscope_record *record;
    size_t label_length;
    uint64_t time;
    uint64_t index; /* unique in the process: perf names a file after it */
    uint32_t pid, tid;
    uint32_t spare; /* bytes after the code that are known to hold no other */
    bool names_only;
    /* To give stock perf the IR in place of lines: the listing's path, and the line in it where
     * jscope_jitdump_put_listing began. */
    const char *listing;
    uint32_t listing_line;
};

/* Stores a LOAD record up to the code, but for its first two words: the id and the size. Each field
 * goes straight to its place, since copying a struct that was only just filled stalls the CPU. */
static inline void jscope_jitdump_store_load(unsigned char *to,
                                             const struct jscope_jitdump_code *code)
{
    const struct jitscope_record *record = code->record;
#define JITDUMP_STORE(field, value)                                                                \
    memcpy(to + offsetof(struct jscope_jitdump_load, field), &(value), sizeof(value))
    JITDUMP_STORE(prefix.time, code->time);
    JITDUMP_STORE(pid, code->pid);
    JITDUMP_STORE(tid, code->tid);
    JITDUMP_STORE(vma, record->start);
    JITDUMP_STORE(address, record->start);
    JITDUMP_STORE(length, record->length);
    JITDUMP_STORE(index, code->index);
#undef JITDUMP_STORE
    memcpy(to + sizeof(struct jscope_jitdump_load), record->label, code->label_length + 1);
}

void jscope_jitdump_put_header(struct jscope_buf *out, uint32_t machine, uint32_t pid,
                               uint64_t time);

/* All of a function's records, up to the code bytes, which must follow at once. The caller sees to
 * it that they total less than 4 GiB. */
void jscope_jitdump_put_code(struct jscope_buf *out, const struct jscope_jitdump_code *code);

/* A heading and then the record's IR: ir_count + 1 lines. */
void jscope_jitdump_put_listing(struct jscope_buf *out, const struct jitscope_record *record);

void jscope_jitdump_put_unload(struct jscope_buf *out, uint64_t time, uint64_t start,
                               uint64_t length);

/* Gives the space for the caller to fill with the new bytes, or NULL after an error. */
void *jscope_jitdump_put_patch(struct jscope_buf *out, uint64_t time, uint64_t start,
                               uint32_t length);

void jscope_jitdump_put_source(struct jscope_buf *out, uint64_t time,
                               const struct jitscope_source *source);
void jscope_jitdump_put_image(struct jscope_buf *out, uint64_t time,
                              const struct jitscope_image *image);
void jscope_jitdump_put_event(struct jscope_buf *out, uint64_t time,
                              const struct jscope_stored_event *event);

/* How many spare bytes perf needs after the code, if it is to get the record's unwinding tables. */
uint32_t jscope_jitdump_spare(const struct jscope_heap *heap, const struct jitscope_record *record);

#endif
