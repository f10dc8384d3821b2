/* A function's line table (DWARF 4, section 6.2). */
#ifndef JSCOPE_FORMAT_UNIT_LINES_H
#define JSCOPE_FORMAT_UNIT_LINES_H

#include "base/buf.h"
#include "jitscope.h"

/* The number of the function's own file. */
#define JSCOPE_UNIT_OWN_FILE 1u

/* Start one with `record` and the heap of `others`. */
struct jscope_unit_files {
    const struct jitscope_record *record;
    const char *own; /* with `own_line`, where the function begins */
    uint32_t own_line;
    struct jscope_buf others; /* sorted offsets into the record's strings */
};

void jscope_unit_files_collect(struct jscope_unit_files *files);

/* The number of a file that the record's lines or calls name; 0 for none. */
uint32_t jscope_unit_file_number(const struct jscope_unit_files *files, uint32_t file);

void jscope_unit_put_lines(struct jscope_buf *out, const struct jscope_unit_files *files);

/* Debuggers print names as they are, so control characters are escaped. */
static inline void jscope_unit_put_string(struct jscope_buf *out, const char *text)
{
    jscope_buf_put_escaped(out, text, strlen(text));
    jscope_buf_put_u8(out, 0);
}

static inline void jscope_unit_put_address(struct jscope_buf *out, uint64_t address)
{
    uintptr_t word = (uintptr_t)address;
    jscope_buf_put(out, &word, sizeof word);
}

/* Fills in the 32-bit length at `at`, which counts the bytes from there to the end. */
static inline void jscope_unit_patch_length(struct jscope_buf *out, size_t at)
{
    uint32_t length = (uint32_t)(out->size - at - sizeof length);
    jscope_buf_patch(out, at, &length, sizeof length);
}

#endif
