/* The text of sources, line by line: as the JIT reported it, as the recording kept it, or else as
 * the file is now. */
#ifndef TOOL_ANNOTATE_SOURCES_H
#define TOOL_ANNOTATE_SOURCES_H

#include "annotate/annotation.h"

struct source_texts;

/* The arguments are those of annotator_new. */
struct source_texts *source_texts_new(const struct profile *profile, const char *folder,
                                      const char *source_path);
void source_texts_free(struct source_texts *texts);

/* A line of the target's source without its end, or "". */
const char *source_texts_line(struct source_texts *texts, const struct annotation_target *target,
                              const char *name, uint32_t line);

/* The first source that was asked for and not found, or NULL. */
const char *source_texts_missing(const struct source_texts *texts);

#endif
