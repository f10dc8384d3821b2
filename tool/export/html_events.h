/* The compiler's events in the page. html/events.js describes the data. */
#ifndef TOOL_EXPORT_HTML_EVENTS_H
#define TOOL_EXPORT_HTML_EVENTS_H

#include "export/html_frames.h"

/* Writes the members "events" and "eventTexts", and keeps their lines in the frames' sources. */
void html_events_write(struct json *json, struct html_frames *frames);

#endif
