/* The source lines in the page: those near a line that has samples or events. */
#ifndef TOOL_EXPORT_HTML_SOURCES_H
#define TOOL_EXPORT_HTML_SOURCES_H

#include "annotate/annotation.h"
#include "base/json.h"
#include "base/number_map.h"

/* One text. A file has several if it changed, or if processes mean different things by its name. */
struct html_source {
    const char *path;
    struct annotation_target reader; /* some code that has this text */
    VEC(uint32_t) lines;
};

/* Set the first two, and zero the rest. */
struct html_sources {
    const struct profile *profile;
    struct annotator *annotator;
    VEC(struct html_source) all;
    struct number_map numbers; /* a hash of a path and its text -> its source, plus one */
    struct interner paths;
};

/* The source that a path stands for in some code of a process. The code may be NULL. */
uint32_t html_sources_find(struct html_sources *sources, const char *path, uint32_t process,
                           const struct code *code);

/* Puts the line, and those around it, into the page. */
void html_sources_keep(struct html_sources *sources, uint32_t source, uint32_t line);

/* The same in each source that has been found for a path. */
void html_sources_keep_by_path(struct html_sources *sources, const char *path, uint32_t line);

/* Writes the member "sources", which html/source.js describes. */
void html_sources_write(struct html_sources *sources, struct json *json);

void html_sources_free(struct html_sources *sources);

#endif
