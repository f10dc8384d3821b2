/* One page that works offline: the files in html/, with the profile as JSON in the middle.
 * html/profile.js describes the data, and html/listing.js the listings in it. */
#include "export/export.h"

#include <stdlib.h>
#include <string.h>

#include "export/html.h"

/* Made by html/embed.cmake. */
extern const unsigned char html_page_head[], html_page_tail[];

struct page {
    struct json json;
    const struct call_tree *tree;
    struct interner functions; /* their names, which frames and events refer to by number */
};

static int64_t microseconds(const struct call_tree *tree, uint64_t time)
{
    return time < tree->start ? 0 : (int64_t)((time - tree->start) / 1000);
}

/* Times are written as steps, which are shorter. */
static void put_step(struct page *page, uint64_t time, int64_t *previous)
{
    int64_t now = microseconds(page->tree, time);
    json_integer(&page->json, NULL, now - *previous);
    *previous = now;
}

static void put_function(struct page *page, const char *name)
{
    json_integer(&page->json, NULL, intern_id(&page->functions, name, strlen(name)));
}

static void next_column(struct json *json, const char *key)
{
    json_end_array(json);
    json_begin_array(json, key);
}

static void begin_table(struct json *json, const char *key, const char *first_column)
{
    json_begin_object(json, key);
    json_begin_array(json, first_column);
}

static void end_table(struct json *json)
{
    json_end_array(json);
    json_end_object(json);
}

static void put_place(struct json *json, const struct profile_function *function)
{
    const char *file = function->file ? function->file : function->module;
    char *place =
        file && function->line ? xformat("%s:%u", file, function->line) : xstrdup(file ? file : "");
    json_name(json, NULL, place);
    free(place);
}

static void put_frames(struct page *page)
{
    const struct call_tree *tree = page->tree;
    struct json *json = &page->json;
    begin_table(json, "frames", "function");
    for (size_t i = 0; i < tree->frames.count; i++)
        put_function(page, tree->frames.items[i].label);
    next_column(json, "category");
    for (size_t i = 0; i < tree->frames.count; i++)
        json_integer(json, NULL, tree->frames.items[i].category);
    next_column(json, "place");
    for (size_t i = 0; i < tree->frames.count; i++)
        put_place(json, call_tree_function(tree, i));
    end_table(json);
}

static void put_stacks(struct json *json, const struct call_tree *tree)
{
    begin_table(json, "stacks", "frame");
    for (size_t i = 0; i < tree->nodes.count; i++)
        json_integer(json, NULL, tree->nodes.items[i].frame);
    next_column(json, "parent");
    for (size_t i = 0; i < tree->nodes.count; i++) {
        uint32_t caller = tree->nodes.items[i].caller;
        json_integer(json, NULL, caller == PROFILE_NONE ? -1 : (int64_t)caller);
    }
    end_table(json);
}

static void put_threads_and_samples(struct page *page)
{
    const struct call_tree *tree = page->tree;
    const struct profile *profile = tree->profile;
    struct json *json = &page->json;
    uint32_t *row_of_thread = call_tree_new_map(profile->threads.count);
    json_begin_array(json, "threads");
    for (uint32_t i = 0; i < tree->threads.count; i++) {
        char *label = call_tree_thread_label(tree, &tree->threads.items[i]);
        json_name(json, NULL, label);
        free(label);
        row_of_thread[tree->threads.items[i].thread] = i;
    }
    json_end_array(json);

    int64_t previous = 0;
    begin_table(json, "samples", "time");
    for (size_t i = 0; i < profile->samples.count; i++)
        put_step(page, profile->samples.items[i].time, &previous);
    next_column(json, "stack");
    for (size_t i = 0; i < profile->samples.count; i++)
        json_integer(json, NULL, tree->node_of_stack[profile->samples.items[i].stack]);
    next_column(json, "thread");
    for (size_t i = 0; i < profile->samples.count; i++)
        json_integer(json, NULL, row_of_thread[profile->samples.items[i].thread]);
    end_table(json);
    free(row_of_thread);
}

static void put_events(struct page *page)
{
    const struct call_tree_change *changes = page->tree->changes.items;
    size_t count = page->tree->changes.count;
    struct json *json = &page->json;
    int64_t previous = 0;
    begin_table(json, "events", "time");
    for (size_t i = 0; i < count; i++)
        put_step(page, changes[i].time, &previous);
    next_column(json, "type");
    for (size_t i = 0; i < count; i++)
        json_integer(json, NULL, changes[i].type);
    next_column(json, "function");
    for (size_t i = 0; i < count; i++)
        put_function(page, changes[i].function);
    next_column(json, "category");
    for (size_t i = 0; i < count; i++)
        json_integer(json, NULL, changes[i].category);
    next_column(json, "size");
    for (size_t i = 0; i < count; i++)
        json_real(json, NULL, (double)changes[i].code->length);
    end_table(json);
}

static void put_categories(struct json *json, const struct call_tree *tree)
{
    json_begin_array(json, "categories");
    for (size_t i = 0; i < tree->categories.count; i++) {
        json_begin_object(json, NULL);
        json_name(json, "name", tree->categories.items[i].name);
        json_string(json, "color", tree->categories.items[i].colour);
        json_end_object(json);
    }
    json_end_array(json);
}

/* Only the steps that reach into the samples' span of time are written. */
static void put_track(struct json *json, const struct call_tree *tree, const struct track *track)
{
    size_t first = 0, end = track_step_count(track);
    while (end > 0 && track_step(track, end - 1).time > tree->end)
        end--;
    while (first + 1 < end && track_step(track, first + 1).time <= tree->start)
        first++;
    if (first == end)
        return;

    char *origin = xformat("%s in %s, pid %u", track->name, track->scope, track->pid);
    json_begin_object(json, NULL);
    json_name(json, "name", *track->display_name ? track->display_name : track->name);
    json_name(json, "origin", origin);
    json_name(json, "unit", track->unit);
    json_raw(json, "rate", track->kind == TRACK_GAUGE ? "false" : "true");
    json_begin_array(json, "time");
    for (size_t i = first; i < end; i++)
        json_integer(json, NULL, microseconds(tree, track_step(track, i).time));
    next_column(json, "value");
    for (size_t i = first; i < end; i++)
        json_real(json, NULL, track_step(track, i).value);
    end_table(json);
    free(origin);
}

void export_html(FILE *out, const struct export_profile *input)
{
    const struct call_tree *tree = &input->tree;
    struct page page = {.json.out = out, .tree = tree};
    struct json *json = &page.json;
    fputs((const char *)html_page_head, out);
    json_begin_object(json, NULL);
    json_name(json, "title", call_tree_title(tree));
    json_name(json, "event", input->event->name);
    json_integer(json, "duration", microseconds(tree, tree->end) + 1);
    put_categories(json, tree);
    put_frames(&page);
    put_stacks(json, tree);
    put_threads_and_samples(&page);
    put_events(&page);

    json_begin_array(json, "functions");
    for (size_t i = 0; i < page.functions.texts.count; i++)
        json_name(json, NULL, page.functions.texts.items[i]);
    json_end_array(json);

    json_begin_array(json, "tracks");
    for (size_t i = 0; i < input->tracks.all.count; i++)
        put_track(json, tree, &input->tracks.all.items[i]);
    json_end_array(json);

    export_html_listings(json, input);
    json_end_object(json);
    fputs((const char *)html_page_tail, out);
    interner_free(&page.functions);
}
