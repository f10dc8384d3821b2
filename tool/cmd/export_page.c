#include "cmd/export_page.h"

#include <stdlib.h>
#include <string.h>

#include "base/destination.h"
#include "base/message.h"
#include "base/path.h"
#include "diagnose/explain.h"
#include "jitfiles/tracks.h"
#include "ui/events.h"
#include "ui/overview.h"

static void keep_note(void *context, bool is_warning, const char *text)
{
    struct page_notes *notes = context;
    *vec_push(&notes->all) = (struct page_note){xstrdup(text), is_warning};
}

void export_page_begin(struct page_request *request)
{
    message_listen(keep_note, &request->notes);
}

void export_page_end(struct page_request *request)
{
    message_listen(NULL, NULL);
    for (size_t i = 0; i < request->notes.all.count; i++)
        free(request->notes.all.items[i].text);
    free(request->notes.all.items);
}

bool export_has_samples(struct recording *recording)
{
    if (recording_profile(recording)->samples.count > 0)
        return true;
    message_fail("%s: there are no samples to export; record for longer, or loosen the filters",
                 recording_path(recording));
    return false;
}

/* ---- Views ---- */

static struct page_samples copy_samples(const struct profile *profile)
{
    struct page_samples copy = {xcalloc(profile->samples.count, sizeof *copy.items),
                                profile->samples.count};
    for (size_t i = 0; i < copy.count; i++)
        copy.items[i] = profile->samples.items[i];
    return copy;
}

/* Keeps those of `whole` that are in `part`, with the activities that they have there. */
static void narrow(struct page_samples *whole, struct page_samples part)
{
    size_t kept = 0;
    for (size_t i = 0; i < whole->count && kept < part.count; i++) {
        if (whole->items[i].time == part.items[kept].time &&
            whole->items[i].thread == part.items[kept].thread) {
            whole->items[kept] = whole->items[i];
            whole->items[kept].activity = part.items[kept].activity;
            kept++;
        }
    }
    whole->count = kept;
}

/* The first view is the one that was asked for, and chooses the samples. The second shows the same
 * ones with the other frames. The profile is left with the first. */
static void make_views(struct profile *profile, struct view_options options, struct page_side *side)
{
    side->profile = profile;
    side->plain = copy_samples(profile);
    bool is_program = view_is_program(profile, &options);
    options.needs_activity = true;
    view_apply(profile, &options);
    side->views[0] = copy_samples(profile);
    narrow(&side->plain, side->views[0]);

    page_use_samples(profile, side->plain);
    view_apply(profile, &(struct view_options){.frames = is_program ? FRAMES_ALL : FRAMES_PROGRAM,
                                               .hide = options.hide});
    side->views[1] = copy_samples(profile);
    page_use_samples(profile, side->views[0]);
}

static void free_side(struct page_side *side)
{
    free(side->plain.items);
    for (size_t i = 0; i < PAGE_VIEWS; i++)
        free(side->views[i].items);
}

/* ---- Notes ---- */

static void note_waiting(struct page_request *request, const struct profile *profile)
{
    const struct recording_options *filters = request->filters;
    if (filters->pids.count || filters->tids.count || filters->thread_name || filters->from ||
        filters->until || request->frames.focus || request->frames.hide)
        return;
    struct summary summary = {.profile = profile, .event = request->event};
    for (size_t i = 0; i < profile->samples.count; i++)
        amount_add(&summary.all, summary_amount(&summary, &profile->samples.items[i]));
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return;
    overview_put_waiting(out, &summary);
    if (fclose(out) == 0 && length > 0) {
        text[length - 1] = '\0';
        keep_note(&request->notes, false, text);
    }
    free(text);
}

/* The profile must still have all its frames. */
static void note_events(struct page_request *request, const struct profile *profile)
{
    struct event_summary events = event_summary_make(profile);
    char *headline = events_headline(&events);
    if (headline)
        keep_note(&request->notes, true, headline);
    free(headline);
    event_summary_free(&events);
}

static void explain(const struct page_request *request)
{
    if (request->base)
        recording_explain_as(request->base, "old");
    recording_explain_as(request->recording, request->base ? "new" : "");
}

/* ---- The page ---- */

static void add_timeline(const struct page_request *request, struct page_input *input)
{
    const struct recording_options *filters = request->filters;
    uint64_t start = input->own.profile->start_time;
    input->from = filters->from ? start + filters->from : 0;
    input->until = filters->until ? start + filters->until : UINT64_MAX;
    tracks_read_beside(&input->tracks, recording_path(request->recording));
    for (size_t i = 0; i < input->tracks.all.count; i++)
        if (!recording_ids_select(&filters->pids, input->tracks.all.items[i].pid))
            input->tracks.all.items[i].points.count = 0;
}

static bool write_file(struct page_request *request, struct page_input *input)
{
    struct destination destination;
    if (!destination_open(&destination, request->output))
        return false;
    char *folder = path_folder(recording_path(request->recording));
    input->folder = folder;
    add_timeline(request, input);
    note_waiting(request, input->own.profile);
    request->write(destination.out, input);
    tracks_free(&input->tracks);
    free(folder);
    return destination_close(&destination);
}

int export_page(struct page_request *request)
{
    struct profile *profile = recording_profile(request->recording);
    struct profile *base = request->base ? recording_profile(request->base) : NULL;
    /* An older recording may lack the program's view, and both must show the same frames. */
    if (base &&
        view_is_program(base, &request->frames) != view_is_program(profile, &request->frames))
        request->frames.frames = FRAMES_ALL;
    struct page_input input = {.own.event = request->event,
                               .base.event = request->base_event,
                               .opens_with_program = view_is_program(profile, &request->frames),
                               .source_path = request->source_path,
                               .notes = &request->notes};
    note_events(request, profile);
    make_views(profile, request->frames, &input.own);
    if (base)
        make_views(base, request->frames, &input.base);

    bool has_samples =
        export_has_samples(request->recording) && (!base || export_has_samples(request->base));
    explain(request);
    bool written = has_samples && write_file(request, &input);
    free_side(&input.base);
    free_side(&input.own);
    return written ? STATUS_OK : STATUS_FAILED;
}
