/* html/profile.js describes the blocks. Each is written after those that add to its tables. */
#include "export/html.h"

#include <stdlib.h>

#include "export/html_block.h"
#include "export/html_events.h"
#include "export/html_listings.h"
#include "export/html_timeline.h"
#include "export/html_view.h"

/* Made by html/embed.cmake. */
extern const unsigned char html_page_head[], html_page_tail[];

enum {
    MOST_TICKS = 1000000, /* no timeline is finer, and exact times would be most of a large page */
    SHORTEST_TICK = 1000
};

static uint64_t tick_of(const struct call_tree *tree)
{
    uint64_t tick = SHORTEST_TICK;
    while ((tree->end - tree->start) / tick > MOST_TICKS)
        tick *= 10;
    return tick;
}

static const char *view_name(const struct page_input *input, size_t view)
{
    return input->opens_with_program == (view == 0) ? "program" : "all";
}

static bool views_differ(const struct page_side *side)
{
    const struct page_samples *views = side->views;
    for (size_t i = 0; views[0].count == views[1].count && i < views[0].count; i++)
        if (views[0].items[i].stack != views[1].items[i].stack)
            return true;
    return views[0].count != views[1].count && views[1].count > 0;
}

static size_t count_views(const struct page_input *input)
{
    return views_differ(&input->own) || views_differ(&input->base) ? PAGE_VIEWS : 1;
}

static void put_event(struct json *json, const char *key, const struct profile_event *event)
{
    json_begin_object(json, key);
    json_name(json, "name", event->name);
    json_raw(json, "isTime", event->counts_time ? "true" : "false");
    json_end_object(json);
}

static void put_labels(struct json *json, const struct call_tree *tree)
{
    json_begin_array(json, "activities");
    for (size_t i = 0; i < ACTIVITIES; i++)
        json_string(json, NULL, activity_names[i]);
    json_end_array(json);

    json_begin_array(json, "categories");
    for (size_t i = 0; i < tree->categories.count; i++) {
        json_begin_object(json, NULL);
        json_name(json, "name", tree->categories.items[i].name);
        json_string(json, "color", tree->categories.items[i].colour);
        json_string(json, "kind", frame_kind_name(tree->categories.items[i].kind));
        json_end_object(json);
    }
    json_end_array(json);

    json_begin_array(json, "threads");
    for (size_t i = 0; i < tree->threads.count; i++) {
        char *label = call_tree_thread_label(tree, &tree->threads.items[i]);
        json_name(json, NULL, label);
        free(label);
    }
    json_end_array(json);
}

static void put_notes(struct json *json, const struct page_notes *notes)
{
    json_begin_array(json, "notes");
    for (size_t i = 0; i < notes->all.count; i++) {
        json_begin_object(json, NULL);
        json_name(json, "text", notes->all.items[i].text);
        json_raw(json, "isWarning", notes->all.items[i].is_warning ? "true" : "false");
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_names(FILE *out, const struct html_frames *frames, const struct page_input *input)
{
    const struct call_tree *tree = frames->tree;
    struct html_block block;
    struct json *json = &block.json;
    html_block_begin_plain(&block, out, "names");
    json_name(json, "title", call_tree_title(tree));
    put_event(json, "event", input->own.event);
    if (input->base.profile)
        put_event(json, "baseEvent", input->base.event);
    json_real(json, "duration", (double)(tree->end - tree->start + tick_of(tree)));
    json_integer(json, "tick", (int64_t)tick_of(tree));
    json_begin_array(json, "views");
    for (size_t view = 0; view < count_views(input); view++)
        json_string(json, NULL, view_name(input, view));
    json_end_array(json);
    put_notes(json, input->notes);
    put_labels(json, tree);
    html_frames_write_functions(frames, json);
    html_block_end(&block);
}

static void put_blocks(FILE *out, struct call_tree *tree, struct html_sources *sources,
                       const struct page_input *input)
{
    struct html_block block;
    html_block_begin_packed(&block, out, "listings");
    uint32_t *listings = html_listings_write(&block.json, sources->annotator, tree->profile);
    html_block_end(&block);

    struct html_frames frames = {tree, sources, .listings = listings};
    for (size_t view = 0; view < count_views(input); view++) {
        html_block_begin_packed(&block, out, view_name(input, view));
        html_view_write(&block.json, &frames, input, view, tick_of(tree));
        html_block_end(&block);
    }

    html_block_begin_packed(&block, out, "common");
    html_frames_write(&frames, &block.json);
    html_events_write(&block.json, &frames);
    html_timeline_write(&block.json, tree, input);
    html_block_end(&block);

    html_block_begin_packed(&block, out, "sources");
    html_sources_write(sources, &block.json);
    html_block_end(&block);

    put_names(out, &frames, input);
    html_frames_free(&frames);
    free(listings);
}

void export_html(FILE *out, struct page_input *input)
{
    struct profile *profile = input->own.profile;
    page_use_samples(profile, input->own.plain);
    struct call_tree tree;
    call_tree_build(&tree, profile);
    struct html_sources sources = {
        profile, .annotator = annotator_new(profile, input->folder, input->source_path)};

    fputs((const char *)html_page_head, out);
    put_blocks(out, &tree, &sources, input);
    fputs((const char *)html_page_tail, out);

    html_sources_free(&sources);
    annotator_free(sources.annotator);
    call_tree_free(&tree);
}
