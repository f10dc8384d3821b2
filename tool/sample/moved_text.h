/* node, PHP and others copy their code to huge pages at the same address, where it shows as
 * anonymous memory. This filter gives such a mapping its file again, once the bytes prove it. */
#ifndef TOOL_SAMPLE_MOVED_TEXT_H
#define TOOL_SAMPLE_MOVED_TEXT_H

#include "perfdata/records.h"

struct moved_text;

struct moved_text *moved_text_new(struct record_sink next);
void moved_text_free(struct moved_text *filter);
struct record_sink moved_text_sink(struct moved_text *filter);

#endif
