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

/* The fixed part of a LOAD record. */
static inline struct jscope_jitdump_load jscope_jitdump_load(const struct jscope_jitdump_code *code)
{
    const struct jitscope_record *record = code->record;
    uint64_t size = sizeof(struct jscope_jitdump_load) + code->label_length + 1 + record->length;
    return (struct jscope_jitdump_load){.prefix = {JSCOPE_JITDUMP_LOAD, (uint32_t)size, code->time},
                                        .pid = code->pid,
                                        .tid = code->tid,
                                        .vma = record->start,
                                        .address = record->start,
                                        .length = record->length,
                                        .index = code->index};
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
