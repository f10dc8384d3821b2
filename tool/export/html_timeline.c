#include "export/html_timeline.h"

#include <stdlib.h>
#include <string.h>

#include "base/number_map.h"
#include "export/html_block.h"
#include "runtime/names.h"

struct change_row {
    int64_t time, type, category, name, count, size; /* no name is -1 */
};

struct changes {
    struct call_tree *tree;
    struct number_map sampled; /* the addresses of code */
    struct number_map counted; /* by span, type and category -> its row, plus one */
    struct interner names;
    VEC(struct change_row) rows;
};

static void add_change(void *context, struct call_tree_change change)
{
    struct changes *changes = context;
    struct call_tree *tree = changes->tree;
    bool is_named = changes->rows.count < TIMELINE_NAMED ||
                    number_map_get(&changes->sampled, (uintptr_t)change.code);
    struct name_parts parts;
    if (is_named)
        code_parts(change.code, &parts);
    else /* code_parts would decode its detail, and keep it */
        name_split(change.code->name, &parts);
    uint64_t time = call_tree_elapsed(tree, change.time);
    struct change_row row = {.time = (int64_t)time,
                             .type = change.type,
                             .category = call_tree_tier(tree, parts.tier),
                             .name = -1,
                             .count = 1};
    if (is_named) {
        row.name = intern_id(&changes->names, parts.function.text, parts.function.length);
        row.size = (int64_t)(change.code->length & INT64_MAX);
        *vec_push(&changes->rows) = row;
        return;
    }
    uint64_t span = html_timeline_span(tree, time);
    uint64_t key = (uint64_t)row.category << 32 | span << 8 | change.type;
    uint64_t known = number_map_get(&changes->counted, key);
    if (known) {
        changes->rows.items[known - 1].count++;
    } else {
        *vec_push(&changes->rows) = row;
        number_map_set(&changes->counted, key, changes->rows.count);
    }
}

static void put_changes(struct json *json, struct call_tree *tree, const struct page_input *input)
{
    static const char *const names[] = {"time", "type", "category", "name", "count", "size", NULL};
    struct changes changes = {.tree = tree};
    for (size_t i = 0; i < tree->profile->frames.count; i++)
        number_map_set(&changes.sampled, (uintptr_t)tree->profile->frames.items[i].code, 1);
    call_tree_visit_changes(
        tree, &(struct change_visitor){input->from, input->until, add_change, &changes});

    html_put_columns(json, "changes", names, changes.rows.items, changes.rows.count);
    html_put_texts(json, "changed", &changes.names);

    free(changes.rows.items);
    interner_free(&changes.names);
    number_map_free(&changes.counted);
    number_map_free(&changes.sampled);
}

/* What a total has come to by the end of a step. A fall is a restart from zero. */
static double total_after(const struct track *track, size_t step)
{
    const struct track_point *points = track->points.items;
    double total = points[step + 1].value;
    for (size_t i = 0; i <= step; i++)
        total += points[i + 1].value < points[i].value ? points[i].value : 0;
    return total;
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
    json_string(json, "kind", track_kind_name(track->kind));
    if (track->kind != TRACK_GAUGE)
        json_real(json, "total", total_after(track, end - 1));
    json_begin_array(json, "time");
    for (size_t i = first; i < end; i++)
        json_integer(json, NULL, (int64_t)call_tree_elapsed(tree, track_step(track, i).time));
    json_end_array(json);
    json_begin_array(json, "value");
    for (size_t i = first; i < end; i++)
        json_real(json, NULL, track_step(track, i).value);
    json_end_array(json);
    json_end_object(json);
    free(origin);
}

void html_timeline_write(struct json *json, struct call_tree *tree, const struct page_input *input)
{
    put_changes(json, tree, input);
    json_begin_array(json, "tracks");
    for (size_t i = 0; i < input->tracks.all.count; i++)
        put_track(json, tree, &input->tracks.all.items[i]);
    json_end_array(json);
}
