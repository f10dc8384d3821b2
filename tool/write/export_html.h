/* What the files of the HTML exporter share. */
#ifndef TOOL_WRITE_EXPORT_HTML_H
#define TOOL_WRITE_EXPORT_HTML_H

#include "write/export.h"
#include "write/json.h"

/* Writes the members "listings" and "links" of the page's profile. */
void export_html_listings(struct json *json, const struct export_profile *input);

#endif
