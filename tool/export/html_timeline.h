/* What the page's timeline shows beside the samples. html/lanes.js describes the data. */
#ifndef TOOL_EXPORT_HTML_TIMELINE_H
#define TOOL_EXPORT_HTML_TIMELINE_H

#include "base/json.h"
#include "export/call_tree.h"
#include "export/html.h"

/* A busy JIT makes far more code than is sampled. After the first changes or events, those of code
 * with no samples are only counted, in so many spans of time. docs/export.md states this. */
enum {
    TIMELINE_NAMED = 2000,
    TIMELINE_SPANS = 1000
};

static inline uint64_t html_timeline_span(const struct call_tree *tree, uint64_t elapsed)
{
    return elapsed / ((tree->end - tree->start) / TIMELINE_SPANS + 1);
}

/* Writes the members "changes", "changed" and "tracks". It may add categories to the tree. */
void html_timeline_write(struct json *json, struct call_tree *tree, const struct page_input *input);

#endif
