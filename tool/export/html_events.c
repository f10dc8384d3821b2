#include "export/html_events.h"

#include <stdlib.h>
#include <string.h>

#include "export/html_block.h"
#include "export/html_timeline.h"

struct event_row {
    int64_t span, kind, function, name, reason, file, line; /* equal events have one row */
    int64_t time, count, duration;
};

struct events {
    struct html_frames *frames;
    struct interner texts;
    VEC(struct event_row) rows;
    struct index index;
};

static struct event_row describe(struct events *events, const struct compiler_event *event)
{
    const struct call_tree *tree = events->frames->tree;
    uint64_t time = call_tree_elapsed(tree, event->time);
    struct event_row row = {.span = (int64_t)html_timeline_span(tree, time),
                            .kind = event->kind,
                            .function = -1,
                            .name = -1,
                            .time = (int64_t)time};
    if (event->function != PROFILE_NONE)
        row.function =
            html_frames_function(events->frames, &tree->profile->functions.items[event->function]);
    else if (events->rows.count >= TIMELINE_NAMED)
        return row;
    row.name = intern_id(&events->texts, event->name, SIZE_MAX);
    row.reason = intern_id(&events->texts, *event->reason ? event->reason : event->tier, SIZE_MAX);
    row.file = intern_id(&events->texts, event->file, SIZE_MAX);
    row.line = event->line;
    return row;
}

static struct event_row *find_row(struct events *events, const struct compiler_event *event)
{
    struct event_row row = describe(events, event);
    size_t key_size = offsetof(struct event_row, time);
    uint64_t hash = hash_bytes(0, &row, key_size);
    struct index_probe probe = index_probe(&events->index, hash);
    for (uint32_t id; events->rows.items && index_next(&probe, &id);)
        if (memcmp(&events->rows.items[id], &row, key_size) == 0)
            return &events->rows.items[id];
    if (row.function >= 0 && row.line && event->kind != JITSCOPE_COMPILED)
        html_sources_keep_by_path(events->frames->sources, event->file, event->line);
    index_add(&events->index, hash, (uint32_t)events->rows.count);
    struct event_row *added = vec_push(&events->rows);
    *added = row;
    return added;
}

static void add_up(int64_t *sum, uint64_t more)
{
    if (__builtin_add_overflow(*sum, more, sum))
        *sum = INT64_MAX;
}

void html_events_write(struct json *json, struct html_frames *frames)
{
    static const char *const names[] = {"span", "kind", "function", "name",     "reason", "file",
                                        "line", "time", "count",    "duration", NULL};
    const struct profile *profile = frames->tree->profile;
    struct events events = {.frames = frames};
    for (size_t i = 0; i < profile->compiler_events.count; i++) {
        const struct compiler_event *event = &profile->compiler_events.items[i];
        if (compiler_event_is_early(event, profile->start_time))
            continue;
        struct event_row *row = find_row(&events, event);
        add_up(&row->count, event->count);
        add_up(&row->duration, event->duration);
    }
    html_put_columns(json, "events", names, events.rows.items, events.rows.count);
    html_put_texts(json, "eventTexts", &events.texts);
    free(events.rows.items);
    index_free(&events.index);
    interner_free(&events.texts);
}
