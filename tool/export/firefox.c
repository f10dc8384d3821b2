/* The Gecko profile format, version 24, which Firefox Profiler upgrades when it loads it. Its own
 * processed format changes too often to write.
 *
 * The reader parses each frame's text, and takes a bare name that ends in ":DIGITS" for the URL of
 * a script. So every frame is written "NAME (FILE:LINE:COLUMN)" or "NAME (in LIBRARY)". */
#include "export/export.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/number.h"
#include "base/number_map.h"
#include "base/path.h"

/* Each thread has tables of its own, with only the rows that it uses. */
struct subset {
    uint32_t *row_of; /* by index in the tree; PROFILE_NONE if left out */
    VEC(uint32_t) members;
};

struct firefox {
    struct json json;
    const struct call_tree *tree;
    struct subset nodes, frames;
    VEC(uint32_t) pending; /* nodes that wait for their callers to be added */
    /* Lists of changes, in order of time: the first of each process, and the next after each. */
    uint32_t *first_change, *next_change;
    /* The same for compiler events, by the tree's threads. */
    uint32_t *first_event, *next_event;
};

enum {
    EVENT_MARKERS = CODE_UNLOAD + 1
};

static const char *const marker_names[] = {[CODE_LOAD] = "Compile",
                                           [CODE_MOVE] = "Move",
                                           [CODE_UNLOAD] = "Unload",
                                           [EVENT_MARKERS + JITSCOPE_COMPILED] = "Compiled",
                                           [EVENT_MARKERS + JITSCOPE_COMPILE_FAILED] =
                                               "Compile failed",
                                           [EVENT_MARKERS + JITSCOPE_DEOPTIMIZED] = "Deopt",
                                           [EVENT_MARKERS + JITSCOPE_BAILED_OUT] = "Bailout",
                                           [EVENT_MARKERS + JITSCOPE_INVALIDATED] = "Invalidated"};

static const char marker_schema[] =
    "[{\"name\":\"JitCode\",\"display\":[\"marker-chart\",\"marker-table\"],"
    "\"chartLabel\":\"{marker.data.function}\","
    "\"tableLabel\":\"{marker.data.function} ({marker.data.tier})\",\"data\":["
    "{\"key\":\"function\",\"label\":\"Function\",\"format\":\"string\",\"searchable\":true},"
    "{\"key\":\"tier\",\"label\":\"Tier\",\"format\":\"string\",\"searchable\":true},"
    "{\"key\":\"address\",\"label\":\"Address\",\"format\":\"string\",\"searchable\":true},"
    "{\"key\":\"size\",\"label\":\"Size\",\"format\":\"bytes\"}]},"
    "{\"name\":\"JitEvent\",\"display\":[\"marker-chart\",\"marker-table\"],"
    "\"chartLabel\":\"{marker.data.function}\","
    "\"tableLabel\":\"{marker.data.function}: {marker.data.reason}\",\"data\":["
    "{\"key\":\"function\",\"label\":\"Function\",\"format\":\"string\",\"searchable\":true},"
    "{\"key\":\"reason\",\"label\":\"Reason\",\"format\":\"string\",\"searchable\":true},"
    "{\"key\":\"position\",\"label\":\"Position\",\"format\":\"string\",\"searchable\":true},"
    "{\"key\":\"tier\",\"label\":\"Tier\",\"format\":\"string\",\"searchable\":true},"
    "{\"key\":\"count\",\"label\":\"Count\",\"format\":\"integer\"}]}]";

static void subset_add(struct subset *subset, uint32_t member)
{
    if (subset->row_of[member] != PROFILE_NONE)
        return;
    subset->row_of[member] = (uint32_t)subset->members.count;
    *vec_push(&subset->members) = member;
}

static void subset_clear(struct subset *subset)
{
    while (subset->members.count > 0)
        subset->row_of[subset->members.items[--subset->members.count]] = PROFILE_NONE;
}

/* Adds a node after its callers, and gives its row. */
static uint32_t add_node(struct firefox *firefox, uint32_t innermost)
{
    const struct call_tree_node *nodes = firefox->tree->nodes.items;
    uint32_t node = innermost;
    for (; node != PROFILE_NONE && firefox->nodes.row_of[node] == PROFILE_NONE;
         node = nodes[node].caller)
        *vec_push(&firefox->pending) = node;
    while (firefox->pending.count > 0) {
        node = firefox->pending.items[--firefox->pending.count];
        subset_add(&firefox->nodes, node);
        subset_add(&firefox->frames, nodes[node].frame);
    }
    return firefox->nodes.row_of[innermost];
}

static void begin_table(struct json *json, const char *name, const char *const *columns)
{
    json_begin_object(json, name);
    json_begin_object(json, "schema");
    for (int64_t i = 0; columns[i]; i++)
        json_integer(json, columns[i], i);
    json_end_object(json);
    json_begin_array(json, "data");
}

static void end_table(struct json *json)
{
    json_end_array(json);
    json_end_object(json);
}

static void put_time(struct firefox *firefox, uint64_t time)
{
    json_real(&firefox->json, NULL, (double)(time - firefox->tree->start) / 1e6);
}

static void put_samples(struct firefox *firefox, const struct call_tree_thread *thread)
{
    const struct call_tree *tree = firefox->tree;
    struct json *json = &firefox->json;
    begin_table(json, "samples", (const char *[]){"stack", "time", "responsiveness", NULL});
    for (size_t i = 0; i < thread->samples.count; i++) {
        struct profile_sample sample = tree->profile->samples.items[thread->samples.items[i]];
        json_begin_array(json, NULL);
        json_integer(json, NULL, add_node(firefox, tree->node_of_stack[sample.stack]));
        put_time(firefox, sample.time);
        json_integer(json, NULL, 0);
        json_end_array(json);
    }
    end_table(json);
}

static void put_stacks(struct firefox *firefox)
{
    struct json *json = &firefox->json;
    begin_table(json, "stackTable", (const char *[]){"prefix", "frame", NULL});
    for (size_t i = 0; i < firefox->nodes.members.count; i++) {
        struct call_tree_node node = firefox->tree->nodes.items[firefox->nodes.members.items[i]];
        json_begin_array(json, NULL);
        if (node.caller == PROFILE_NONE)
            json_raw(json, NULL, "null");
        else
            json_integer(json, NULL, firefox->nodes.row_of[node.caller]);
        json_integer(json, NULL, firefox->frames.row_of[node.frame]);
        json_end_array(json);
    }
    end_table(json);
}

static void put_frames(struct firefox *firefox)
{
    struct json *json = &firefox->json;
    begin_table(json, "frameTable",
                (const char *[]){"location", "relevantForJS", "innerWindowID", "implementation",
                                 "optimizations", "line", "column", "category", "subcategory",
                                 NULL});
    for (size_t i = 0; i < firefox->frames.members.count; i++) {
        uint32_t frame = firefox->frames.members.items[i];
        json_begin_array(json, NULL);
        json_integer(json, NULL, (int64_t)(COUNT_OF(marker_names) + i));
        json_raw(json, NULL, "false,0,null,null,null,null");
        json_integer(json, NULL, firefox->tree->frames.items[frame].category);
        json_integer(json, NULL, 0);
        json_end_array(json);
    }
    end_table(json);
}

static char *frame_text(const struct profile_function *function)
{
    bool has_line = function->file && *function->file && function->line;
    const char *library = function->module ? function->module : frame_kind_name(function->kind);
    char *place = xstrdup(has_line ? function->file : path_base_name(library));
    /* The reader would take a bracket here for the end of the name. */
    for (char *at = place; (at = strpbrk(at, "()"));)
        *at = *at == '(' ? '[' : ']';
    char *text =
        has_line ? xformat("%s (%s:%u:%u)", function->name, place, function->line, function->column)
                 : xformat("%s (in %s)", function->name, place);
    free(place);
    return text;
}

static void put_strings(struct firefox *firefox)
{
    json_begin_array(&firefox->json, "stringTable");
    for (size_t i = 0; i < COUNT_OF(marker_names); i++)
        json_string(&firefox->json, NULL, marker_names[i]);
    for (size_t i = 0; i < firefox->frames.members.count; i++) {
        char *text =
            frame_text(call_tree_function(firefox->tree, firefox->frames.members.items[i]));
        json_name(&firefox->json, NULL, text);
        free(text);
    }
    json_end_array(&firefox->json);
}

static void put_marker(struct firefox *firefox, const struct call_tree_change *change)
{
    struct json *json = &firefox->json;
    json_begin_array(json, NULL);
    json_integer(json, NULL, change->type);
    put_time(firefox, change->time);
    json_raw(json, NULL, "null,0"); /* an instant, with no end */
    json_integer(json, NULL, change->category);
    json_begin_object(json, NULL);
    json_string(json, "type", "JitCode");
    json_name(json, "function", change->function);
    json_name(json, "tier", firefox->tree->categories.items[change->category].name);
    json_address(json, "address", change->code->start);
    json_real(json, "size", (double)change->code->length);
    json_end_object(json);
    json_end_array(json);
}

static void put_event(struct firefox *firefox, const struct compiler_event *event)
{
    const struct call_tree *tree = firefox->tree;
    struct json *json = &firefox->json;
    uint64_t end = number_min(number_max(event->time, tree->start), tree->end);
    uint64_t length = event->count == 1 ? number_min(event->duration, end - tree->start) : 0;
    json_begin_array(json, NULL);
    json_integer(json, NULL, EVENT_MARKERS + (int)event->kind);
    put_time(firefox, end - length);
    if (length)
        put_time(firefox, end);
    json_raw(json, NULL, length ? "1" : "null,0");             /* an interval, or an instant */
    json_integer(json, NULL, (int64_t)tree->categories.count); /* "Other" */
    json_begin_object(json, NULL);
    json_string(json, "type", "JitEvent");
    json_name(json, "function", event->name);
    json_name(json, "reason", *event->reason ? event->reason : event->tier);
    char *position =
        event->line ? xformat("%s:%u", event->file, event->line) : xstrdup(event->file);
    json_name(json, "position", position);
    free(position);
    json_name(json, "tier", event->tier);
    json_real(json, "count", (double)event->count);
    json_end_object(json);
    json_end_array(json);
}

/* An event goes on its own thread if that has samples, and else on its process's busiest. */
static void list_events(struct firefox *firefox)
{
    const struct call_tree *tree = firefox->tree;
    const struct profile *profile = tree->profile;
    struct number_map places = {0}; /* a process and a tid, or 0 -> a thread, plus one */
    for (size_t i = tree->threads.count; i-- > 0;) {
        const struct profile_thread *thread =
            &profile->threads.items[tree->threads.items[i].thread];
        number_map_set(&places, (uint64_t)thread->process << 32 | thread->tid, i + 1);
        number_map_set(&places, (uint64_t)thread->process << 32, i + 1);
    }
    firefox->first_event = call_tree_new_map(tree->threads.count);
    firefox->next_event = call_tree_new_map(profile->compiler_events.count);
    for (uint32_t i = (uint32_t)profile->compiler_events.count; i-- > 0;) {
        const struct compiler_event *event = &profile->compiler_events.items[i];
        uint64_t place = number_map_get(&places, (uint64_t)event->process << 32 | event->tid);
        place = place ? place : number_map_get(&places, (uint64_t)event->process << 32);
        if (!place || compiler_event_is_early(event, profile->start_time))
            continue;
        firefox->next_event[i] = firefox->first_event[place - 1];
        firefox->first_event[place - 1] = i;
    }
    number_map_free(&places);
}

static void put_thread(struct firefox *firefox, const struct call_tree_thread *thread)
{
    const struct call_tree *tree = firefox->tree;
    const struct profile_thread *own = &tree->profile->threads.items[thread->thread];
    const struct profile_process *process = &tree->profile->processes.items[own->process];
    struct json *json = &firefox->json;
    json_begin_object(json, NULL);
    json_name(json, "name", own->name);
    json_name(json, "processName", process->name);
    json_integer(json, "pid", process->pid);
    json_integer(json, "tid", own->tid);
    json_string(json, "processType", "default");
    json_integer(json, "registerTime", 0);
    json_raw(json, "unregisterTime", "null");
    put_samples(firefox, thread);
    put_stacks(firefox);
    put_frames(firefox);
    put_strings(firefox);
    begin_table(
        json, "markers",
        (const char *[]){"name", "startTime", "endTime", "phase", "category", "data", NULL});
    /* A process's markers go on its first thread, which is its busiest. */
    uint32_t *change = &firefox->first_change[own->process];
    for (; *change != PROFILE_NONE; *change = firefox->next_change[*change])
        put_marker(firefox, &tree->changes.items[*change]);
    for (uint32_t event = firefox->first_event[thread - tree->threads.items]; event != PROFILE_NONE;
         event = firefox->next_event[event])
        put_event(firefox, &tree->profile->compiler_events.items[event]);
    end_table(json);
    json_end_object(json);
    subset_clear(&firefox->nodes);
    subset_clear(&firefox->frames);
}

static void put_category(struct json *json, const char *name, const char *colour)
{
    json_begin_object(json, NULL);
    json_name(json, "name", name);
    json_string(json, "color", colour);
    json_raw(json, "subcategories", "[\"Other\"]");
    json_end_object(json);
}

static void put_meta(struct json *json, const struct export_profile *input)
{
    const struct call_tree *tree = &input->tree;
    int64_t wall_offset = tree->profile->wall_clock_offset;
    uint64_t wall_start = wall_offset ? tree->start + (uint64_t)wall_offset : 0;
    json_begin_object(json, "meta");
    json_integer(json, "version", 24);
    json_name(json, "product", call_tree_title(tree));
    json_real(json, "interval", input->event->counts_time ? (double)input->period / 1e6 : 1);
    json_real(json, "startTime", (double)wall_start / 1e6);
    json_raw(json, "shutdownTime", "null");
    json_integer(json, "processType", 0);
    json_integer(json, "stackwalk", 1);
    json_integer(json, "debug", 0);
    json_integer(json, "gcpoison", 0);
    json_integer(json, "asyncstack", 0);
    json_raw(json, "presymbolicated", "true");
    json_raw(json, "markerSchema", marker_schema);
    json_begin_array(json, "categories");
    for (size_t i = 0; i < tree->categories.count; i++)
        put_category(json, tree->categories.items[i].name, tree->categories.items[i].colour);
    put_category(json, "Other", "grey"); /* the reader's default is the first grey one */
    json_end_array(json);
    json_end_object(json);
}

void export_firefox(FILE *out, const struct export_profile *input)
{
    const struct call_tree *tree = &input->tree;
    struct firefox firefox = {
        .json.out = out,
        .tree = tree,
        .nodes.row_of = call_tree_new_map(tree->nodes.count),
        .frames.row_of = call_tree_new_map(tree->frames.count),
        .first_change = call_tree_new_map(tree->profile->processes.count),
        .next_change = call_tree_new_map(tree->changes.count),
    };
    for (uint32_t i = (uint32_t)tree->changes.count; i-- > 0;) {
        uint32_t *first = &firefox.first_change[tree->changes.items[i].process];
        firefox.next_change[i] = *first;
        *first = i;
    }
    list_events(&firefox);
    struct json *json = &firefox.json;
    json_begin_object(json, NULL);
    put_meta(json, input);
    json_raw(json, "libs", "[]");
    json_raw(json, "processes", "[]");
    json_raw(json, "pausedRanges", "[]");

    json_begin_array(json, "threads");
    for (size_t i = 0; i < tree->threads.count; i++)
        put_thread(&firefox, &tree->threads.items[i]);
    json_end_array(json);
    json_end_object(json);
    putc('\n', out);

    free(firefox.first_change);
    free(firefox.next_change);
    free(firefox.first_event);
    free(firefox.next_event);
    free(firefox.nodes.row_of);
    free(firefox.nodes.members.items);
    free(firefox.frames.row_of);
    free(firefox.frames.members.items);
    free(firefox.pending.items);
}
