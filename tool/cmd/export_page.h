/* Gathers what the HTML page shows: both views of a recording, its warnings, and a base. */
#ifndef TOOL_CMD_EXPORT_PAGE_H
#define TOOL_CMD_EXPORT_PAGE_H

#include "export/html.h"
#include "resolve/recording.h"
#include "view/view.h"

struct page_request {
    const char *output, *source_path;
    const struct recording_options *filters;
    struct view_options frames;
    void (*write)(FILE *out, struct page_input *input);

    /* Each has the samples of one event. The base may be NULL. */
    struct recording *recording, *base;
    const struct profile_event *event, *base_event;

    struct page_notes notes;
};

/* The messages between these two, such as those of loading, go into the page too. */
void export_page_begin(struct page_request *request);
void export_page_end(struct page_request *request);

/* Writes the page, explains the recordings, and gives the exit status. */
int export_page(struct page_request *request);

/* If it has none, this says so. */
bool export_has_samples(struct recording *recording);

#endif
