/* One page that works offline: the files in html/, with the profile in the middle. */
#ifndef TOOL_EXPORT_HTML_H
#define TOOL_EXPORT_HTML_H

#include <stdio.h>

#include "model/profile.h"
#include "model/tracks.h"

enum {
    PAGE_VIEWS = 2 /* the program's frames and all frames; the page opens with the first */
};

/* Some of a profile's samples, with their activities, and with the stacks of one view. */
struct page_samples {
    struct profile_sample *items;
    size_t count;
};

/* One recording. All its samples are of one event. */
struct page_side {
    struct profile *profile;
    const struct profile_event *event;
    struct page_samples plain; /* with every frame, even the hidden ones */
    struct page_samples views[PAGE_VIEWS];
};

struct page_note {
    char *text;
    bool is_warning;
};

struct page_notes {
    VEC(struct page_note) all;
};

struct page_input {
    struct page_side own, base; /* the base has no profile unless the page compares */
    bool opens_with_program;
    uint64_t from, until; /* of the changes to JIT code that are shown */
    struct tracks tracks;
    const char *folder, *source_path; /* as for annotator_new */
    const struct page_notes *notes;
};

/* Makes these the profile's samples. It must have had at least so many. */
static inline void page_use_samples(struct profile *profile, struct page_samples samples)
{
    for (size_t i = 0; i < samples.count; i++)
        profile->samples.items[i] = samples.items[i];
    profile->samples.count = samples.count;
}

/* Leaves write errors in the FILE, and the profiles with the samples of any view. */
void export_html(FILE *out, struct page_input *input);

#endif
