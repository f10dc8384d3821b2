/* What the files of the HTML exporter share. */
#ifndef TOOL_EXPORT_HTML_H
#define TOOL_EXPORT_HTML_H

#include "base/json.h"
#include "export/export.h"

/* Writes the members "listings" and "links" of the page's profile. */
void export_html_listings(struct json *json, const struct export_profile *input);

#endif
