/* The stacks and samples of one view in the page. html/profile.js describes them. */
#ifndef TOOL_EXPORT_HTML_VIEW_H
#define TOOL_EXPORT_HTML_VIEW_H

#include "export/html.h"
#include "export/html_frames.h"

/* Writes the members "stacks" and "samples", and for a comparison "base". Times are written in
 * steps of `tick` nanoseconds. */
void html_view_write(struct json *json, struct html_frames *frames, const struct page_input *input,
                     size_t view, uint64_t tick);

#endif
