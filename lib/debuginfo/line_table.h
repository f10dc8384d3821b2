/* A function's line table (DWARF 4, section 6.2). */
#ifndef JSCOPE_DEBUGINFO_LINE_TABLE_H
#define JSCOPE_DEBUGINFO_LINE_TABLE_H

#include "debuginfo/fragment.h"

/* The number of the function's own file. The others follow it. */
#define JSCOPE_LINE_TABLE_FIRST_FILE 1u

/* Set `record`, `links` and the heap of `others`, and then collect the files. */
struct jscope_line_table {
    const struct jitscope_record *record;
    const char *own; /* with `own_line`, where the function begins */
    uint32_t own_line;
    struct jscope_buf others; /* sorted offsets into the record's strings */
    struct jscope_buf *links;
};

void jscope_line_table_collect_files(struct jscope_line_table *files);

/* The number of a file that the record's lines or calls name; 0 for none. */
uint32_t jscope_line_table_file_number(const struct jscope_line_table *files, uint32_t file);

/* The entries of a table of files. */
void jscope_line_table_put_own_file(struct jscope_buf *out, const struct jscope_line_table *files);
void jscope_line_table_put_other_files(struct jscope_buf *out,
                                       const struct jscope_line_table *files);

/* Refers to a file by its number, which is not 0. */
void jscope_line_table_put_file_number(struct jscope_buf *out,
                                       const struct jscope_line_table *files, uint32_t number);

void jscope_line_table_put_lines(struct jscope_buf *out, const struct jscope_line_table *files);

#endif
