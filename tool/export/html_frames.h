/* The page's tables of functions and frames, which its views share. They hold only what is asked
 * for. html/profile.js describes them. */
#ifndef TOOL_EXPORT_HTML_FRAMES_H
#define TOOL_EXPORT_HTML_FRAMES_H

#include "export/call_tree.h"
#include "export/html_sources.h"

/* -1 stands for no source and no listing. */
struct html_frame {
    int64_t function, category, source, line, listing, offset;
};

/* Set the first three, and zero the rest. */
struct html_frames {
    struct call_tree *tree; /* for its categories */
    struct html_sources *sources;
    const uint32_t *listings; /* of each of the annotator's targets */

    VEC(const struct profile_function *) functions;
    struct number_map function_numbers; /* by address, plus one */
    VEC(struct html_frame) all;
    struct index index;
};

uint32_t html_frames_function(struct html_frames *frames, const struct profile_function *function);

/* The number of a frame of a profile, which is shown as a frame of `function`. Only those of the
 * tree's profile have code. */
uint32_t html_frames_add(struct html_frames *frames, const struct profile *profile, uint32_t frame,
                         const struct profile_function *function);

/* These write the members "functions" and "files", and "frames". */
void html_frames_write_functions(const struct html_frames *frames, struct json *json);
void html_frames_write(const struct html_frames *frames, struct json *json);

void html_frames_free(struct html_frames *frames);

#endif
