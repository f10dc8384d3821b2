/* Prints a summary of compiler events. */
#ifndef TOOL_UI_EVENTS_H
#define TOOL_UI_EVENTS_H

#include "annotate/sources.h"
#include "ui/table.h"
#include "view/events.h"

struct events_style {
    enum table_format format;
    size_t limit;   /* of rows; 0 for all */
    unsigned kinds; /* a bit for each kind to show; 0 for the default */
    const struct profile *profile;
    struct source_texts *sources;
};

void events_write(FILE *out, const struct event_summary *summary, const struct events_style *style);

/* One line on the worst function with a fault, for the caller to free; or NULL if none has one. */
char *events_headline(const struct event_summary *summary);

#endif
