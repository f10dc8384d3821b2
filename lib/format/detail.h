/* The detail of an entry (its name, position, lines, inlined calls, IR and frames) as one block
 * with no pointers. docs/formats.md gives the layout. The registry stores this block, and the
 * jitdump and outside readers get it unchanged. */
#ifndef JSCOPE_FORMAT_DETAIL_H
#define JSCOPE_FORMAT_DETAIL_H

#include <stdbool.h>

#include "jitscope.h"

#define JSCOPE_DETAIL_LISTING 0x1u /* the ordinary line table points into the IR listing */
#define JSCOPE_DETAIL_CALLEES 0x2u /* each call is followed by the definition of its callee */
#define JSCOPE_DETAIL_NO_LINE_REASON 0x4u /* the first string says why lines are missing */

struct jscope_detail {
    uint32_t size, flags, kind;
    uint32_t name, tier, file, line, column;
    uint32_t line_count, call_count, inlined_count, ir_count, unwind_size, strings_size;
};

/* The size that the header's counts imply. */
uint64_t jscope_detail_size(const struct jscope_detail *detail);

/* Whether `size` untrusted bytes, aligned to 4, are safe to view for code of that length. */
bool jscope_detail_valid(const struct jscope_detail *detail, size_t size, uint64_t length);

/* Points the record's kind, name, tier, position and tables into the detail. Signal-safe. */
void jscope_detail_view(const struct jscope_detail *detail, struct jitscope_record *record);

/* The row that holds at `offset`, or NULL. Signal-safe. */
const struct jitscope_line *jscope_detail_line_at(const struct jitscope_record *record,
                                                  uint64_t offset);
const struct jitscope_ir *jscope_detail_ir_at(const struct jitscope_record *record,
                                              uint64_t offset);

/* The number of the innermost inlined call at `offset`, or 0. Signal-safe. */
uint32_t jscope_detail_call_at(const struct jitscope_record *record, uint64_t offset);

#endif
