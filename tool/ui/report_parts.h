/* The pieces of a report that a comparison shows too. */
#ifndef TOOL_UI_REPORT_PARTS_H
#define TOOL_UI_REPORT_PARTS_H

#include "model/summary.h"
#include "ui/table.h"

#define REPORT_PROGRAM_NOTE                                                                        \
    "Self time includes the runtime's work for a function; --frames all shows that apart\n"

/* Such as "590 samples of cpu-clock (1.18 s)". */
void report_put_extent(FILE *out, const struct summary *summary);

/* Opens a JSON object, and writes the members that describe all samples. */
void report_put_json_extent(FILE *out, const struct summary *summary);

/* The last columns of an aligned table: the name, and what tells where it is. Gives their number.
 */
size_t report_name_columns(enum summary_by by, struct table_column *columns);
void report_put_name_cells(struct table *table, const struct summary *summary,
                           const struct summary_row *row);

/* The line that counts the rows which were left out, if any were. */
void report_put_rest(FILE *out, size_t rest, const char *detail);

#endif
