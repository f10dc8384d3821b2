/* /tmp/perf-PID.map and perfinfo-PID.map. Other JITs in the process may append to them too, so
 * every write holds whole lines, and only a file that an earlier process left behind is emptied. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "format/perfmap.h"
#include "sink/cap.h"
#include "sink/sinks.h"

struct perfmap_state {
    struct jscope_writer writer;
    struct jscope_buf line;
    struct jscope_cap cap;
    struct jscope_file map, images;
};

static JSCOPE_RARE int perfmap_open_file(struct jscope_output *output, struct jscope_file *file,
                                         const char *stem)
{
    char path[JSCOPE_PATH_MAX];
    const char *folder = jscope_os_map_dir() ? jscope_os_map_dir() : output->scope->dir;
    int length =
        snprintf(path, sizeof path, "%s/%s-%" PRIu32 ".map", folder, stem, jscope_os_pid());
    int error =
        length < JSCOPE_PATH_MAX ? jscope_file_open(file, path, JSCOPE_FILE_SHARED) : -ENAMETOOLONG;
    if (error == 0 && jscope_file_predates_process(file))
        error = jscope_file_shrink(file, 0);
    return jscope_reason_file(&output->reason, error, "open", path);
}

static JSCOPE_RARE int perfmap_open(struct jscope_output *output, struct jscope_span options)
{
    struct perfmap_state *state = output->state;
    uint64_t buffer = 0;
    const struct jscope_option table[] = {{.key = "buffer", .number = &buffer, .most = 1 << 30},
                                          jscope_cap_option(&state->cap)};
    state->line.heap = &output->scope->heap;
    int error = jscope_options_parse(options, table, sizeof table / sizeof *table, &output->reason);
    if (error == 0)
        error = jscope_writer_open(&state->writer, state->line.heap, jscope_file_write, &state->map,
                                   (size_t)buffer);
    output->path = state->map.path;
    return error ? error : perfmap_open_file(output, &state->map, "perf");
}

static int perfmap_add_image(struct jscope_output *output, const struct jitscope_image *image)
{
    struct perfmap_state *state = output->state;
    struct jscope_writer direct;
    jscope_perfmap_put_image(&state->line, image);
    if (!jscope_cap_take(&state->cap, output, state->line.size))
        return 0;
    int error = state->images.is_open ? 0 : perfmap_open_file(output, &state->images, "perfinfo");
    if (error)
        return error;
    jscope_writer_open(&direct, NULL, jscope_file_write, &state->images, 0);
    error = jscope_writer_put_buf(&direct, &state->line);
    return jscope_reason_file(&output->reason, error, "write", state->images.path);
}

/* A map cannot say that code has gone: a move is one more line, and a removal nothing. */
static bool perfmap_put_code(struct jscope_buf *line, const struct jscope_change *change)
{
    const struct jscope_record *record = change->record;
    jscope_buf_clear(line);
    if (change->event.type != JITSCOPE_EVENT_ADD && change->event.type != JITSCOPE_EVENT_MOVE)
        return false;
    jscope_perfmap_put_line(line, record->start, record->length, jscope_record_label(record),
                            record->label_length);
    return true;
}

static int perfmap_change(struct jscope_output *output, const struct jscope_change *change)
{
    struct perfmap_state *state = output->state;
    if (!perfmap_put_code(&state->line, change))
        return JITSCOPE_WITH_IMAGES && change->event.image
                   ? perfmap_add_image(output, change->event.image)
                   : 0;
    if (!jscope_cap_take(&state->cap, output, state->line.size))
        return 0;
    int error = jscope_writer_put_buf(&state->writer, &state->line);
    return error ? jscope_reason_file(&output->reason, error, "write", state->map.path) : 0;
}

static int perfmap_flush(struct jscope_output *output, bool last)
{
    struct perfmap_state *state = output->state;
    int error = jscope_writer_flush(&state->writer);
    if (last)
        jscope_writer_drop_buffer(&state->writer);
    return jscope_reason_file(&output->reason, error, "write", state->map.path);
}

static JSCOPE_RARE void perfmap_close(struct jscope_output *output, enum jscope_ending ending)
{
    struct perfmap_state *state = output->state;
    if (ending == JSCOPE_ENDING_FAILED) /* the failure may have been the other file's */
        jscope_writer_flush(&state->writer);
    jscope_writer_drop_buffer(&state->writer);
    jscope_buf_free(&state->line);
    jscope_file_close(&state->map);
    jscope_file_close(&state->images);
}

struct perfmap_snapshot {
    struct jscope_writer *writer;
    struct jscope_buf line;
};

static int perfmap_snapshot_change(void *context, const struct jscope_change *change)
{
    struct perfmap_snapshot *snapshot = context;
    perfmap_put_code(&snapshot->line, change);
    return jscope_writer_put_buf(snapshot->writer, &snapshot->line);
}

static int perfmap_snapshot(struct jitscope *scope, struct jscope_span options,
                            struct jscope_writer *writer, struct jscope_reason *reason)
{
    struct perfmap_snapshot snapshot = {writer, {.heap = &scope->heap}};
    int error = jscope_options_parse(options, NULL, 0, reason);
    if (error == 0)
        error = jscope_replay(&scope->registry, JITSCOPE_REPLAY_LIVE, perfmap_snapshot_change,
                              &snapshot);
    jscope_buf_free(&snapshot.line);
    return error;
}

const struct jscope_sink jscope_sink_perfmap = {
    .name = "perfmap",
    .state_size = sizeof(struct perfmap_state),
    .per_process = true,
    .open = perfmap_open,
    .change = perfmap_change,
    .flush = perfmap_flush,
    .close = perfmap_close,
    .snapshot = JITSCOPE_WITH_SNAPSHOTS ? perfmap_snapshot : NULL,
};
