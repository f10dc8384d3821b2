/* The disassembly in the page. html/disassembly.js describes the data. */
#ifndef TOOL_EXPORT_HTML_LISTINGS_H
#define TOOL_EXPORT_HTML_LISTINGS_H

#include "annotate/annotation.h"
#include "base/json.h"

/* Writes the member "listings", with the hottest of the annotator's targets. Gives the number of
 * each target's listing, or PROFILE_NONE, in an array that the caller frees. */
uint32_t *html_listings_write(struct json *json, struct annotator *annotator,
                              const struct profile *profile);

#endif
