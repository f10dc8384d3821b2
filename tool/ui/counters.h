/* Readings of counters, in the formats of docs/attach.md. */
#ifndef TOOL_UI_COUNTERS_H
#define TOOL_UI_COUNTERS_H

#include <stdio.h>

#include "model/readings.h"

void counters_write_table(FILE *out, const struct readings *readings);
void counters_write_openmetrics(FILE *out, const struct readings *readings);

/* `time` is in seconds since 1970. */
void counters_write_json(FILE *out, const struct readings *readings, double time);
void counters_write_csv_header(FILE *out);
void counters_write_csv(FILE *out, const struct readings *readings, double time);

/* ---- Single values. The caller frees each text. ---- */

/* For programs: value times scale, exactly if the scale is 1. */
char *counters_exact(int64_t value, double scale);

/* For people, such as "1.5 MiB" and "2.31 ms". */
char *counters_value(const struct reading *reading);
char *counters_rate(const struct reading *reading);    /* empty if it has none */
char *counters_details(const struct reading *reading); /* quantiles or age; may be empty */

#endif
