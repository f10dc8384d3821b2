/* JITSCOPE=jitdump: encodes each change as records, for a dump_file or for a snapshot. */
#include <errno.h>

#include "core/wants.h"
#include "format/jitdump.h"
#include "sink/cap.h"
#include "sink/dump_file.h"
#include "sink/sinks.h"

enum {
    JITDUMP_CODE_MAX = 1 << 30,
    JITDUMP_KEPT_BYTES = 256 * 1024
};
enum {
    JITDUMP_STAGED,
    JITDUMP_DIRECT,
    JITDUMP_EITHER
};

struct jitdump_encoder {
    struct jitscope *scope;
    struct jscope_writer *writer;
    struct jscope_buf records;
    uint64_t index;
    uint64_t time; /* a replay's records are old, but a dump's times never go back */
    uint32_t pid;
};

struct jitdump_state {
    struct jitdump_encoder encoder;
    struct jscope_writer writer;
    struct jscope_cap cap;
    struct jscope_buf listing;
    uint32_t listing_lines;
    struct jscope_dump_file file;
};

static int jitdump_start(struct jitdump_encoder *encoder, struct jitscope *scope,
                         struct jscope_writer *writer)
{
    /* perf mixes up the functions of two dumps in one process if their indexes meet. It prints
     * them as signed numbers. */
    *encoder = (struct jitdump_encoder){.scope = scope,
                                        .writer = writer,
                                        .records.heap = &scope->heap,
                                        .index = jscope_os_random() >> 2,
                                        .pid = jscope_os_pid()};
    jscope_jitdump_put_header(&encoder->records, jscope_os_elf_machine(), encoder->pid,
                              jscope_os_now());
    return encoder->records.error;
}

/* The spare space that the host declared, less any that other code is known to have taken. */
static uint32_t jitdump_spare(struct jitscope *scope, const struct jitscope_record *record)
{
    uint64_t end = record->start + record->length;
    if (record->spare == 0 || record->unwind_size == 0 || end == 0)
        return 0;
    const struct jscope_record *next = jscope_index_ceiling(&scope->registry.code, end);
    return next && next->start - end < record->spare ? (uint32_t)(next->start - end)
                                                     : record->spare;
}

/* Fills the encoder's records, and gives the code that must follow them, if it is not among them.
 * A move is an unload and a load, since perf would not find a MOVE's code from the staging file. */
static struct jitscope_part jitdump_encode(struct jitdump_encoder *encoder,
                                           const struct jscope_change *change, const char *listing,
                                           uint32_t listing_line)
{
    const struct jitscope_event *event = &change->event;
    const struct jitscope_record *gone =
        event->type == JITSCOPE_EVENT_REMOVE ? event->record : event->old;
    struct jscope_buf *out = &encoder->records;
    if (out->capacity > JITDUMP_KEPT_BYTES)
        jscope_buf_free(out);
    jscope_buf_clear(out);
    if (gone && gone->removed > encoder->time)
        encoder->time = gone->removed;
    if (gone)
        jscope_jitdump_put_unload(out, encoder->time, gone->start, gone->length);
    if (event->time > encoder->time)
        encoder->time = event->time;
    if (JITSCOPE_WITH_NOTES && event->source)
        jscope_jitdump_put_source(out, encoder->time, event->source);
    if (JITSCOPE_WITH_IMAGES && event->image)
        jscope_jitdump_put_image(out, encoder->time, event->image);
    if (JITSCOPE_WITH_EVENTS && change->stored_event)
        jscope_jitdump_put_event(out, encoder->time, change->stored_event);
    if (!event->record || event->record == gone || event->record->length > JITDUMP_CODE_MAX)
        return (struct jitscope_part){0};

    size_t length = (size_t)event->record->length;
    struct jscope_jitdump_code code = {.record = event->record,
                                       .label_length = change->record->label_length,
                                       .time = encoder->time,
                                       .index = encoder->index++,
                                       .pid = encoder->pid,
                                       .tid = jscope_os_tid(),
                                       .spare = jitdump_spare(encoder->scope, event->record),
                                       .names_only =
                                           encoder->scope->set_detail == JITSCOPE_DETAIL_FUNC,
                                       .listing = listing,
                                       .listing_line = listing_line};
    jscope_jitdump_put_code(out, &code);
    if (change->bytes)
        return (struct jitscope_part){change->bytes, length};
    void *space = jscope_buf_extend(out, length);
    if (space)
        jscope_record_copy_code(change->record, 0, change->record->length, space);
    return (struct jitscope_part){0};
}

static int jitdump_write(struct jitdump_encoder *encoder, struct jitscope_part code)
{
    const struct jscope_buf *records = &encoder->records;
    const struct jitscope_part parts[] = {{records->data, records->size}, code};
    return records->error ? records->error
                          : jscope_writer_put_parts(encoder->writer, parts, code.size ? 2 : 1);
}

static JSCOPE_RARE int jitdump_open(struct jscope_output *output, struct jscope_span options)
{
    static const char *const modes[] = {"staged", "direct", NULL};
    struct jitdump_state *state = output->state;
    const struct jscope_buf *header = &state->encoder.records;
    uint64_t mode = JITDUMP_EITHER;
    const struct jscope_option table[] = {{.key = "mode", .choices = modes, .number = &mode},
                                          jscope_cap_option(&state->cap)};
    state->listing.heap = &output->scope->heap;
    jscope_writer_open(&state->writer, NULL, jscope_dump_file_write, &state->file, 0);
    int error = jitdump_start(&state->encoder, output->scope, &state->writer);
    if (error == 0)
        error = jscope_options_parse(options, table, sizeof table / sizeof *table, &output->reason);
    if (error == 0)
        error = jscope_dump_file_open(&state->file, output, header);
    if (error)
        return error;
    state->file.is_capped = state->cap.left != UINT64_MAX;
    state->cap.left -= header->size;
    if (mode == JITDUMP_DIRECT || state->cap.left < 2 * (uint64_t)JSCOPE_STAGING_SIZE)
        return 0;
    error = jscope_dump_file_stage(&state->file, header);
    if (error == 0)
        state->cap.left -= JSCOPE_STAGING_SIZE;
    else if (mode == JITDUMP_STAGED)
        jscope_log(&output->scope->log, error,
                   "%s is written directly: its file system cannot stage it", output->path);
    return 0;
}

/* The listing is written before the records that point into it. */
static int jitdump_change_with_listing(struct jscope_output *output,
                                       const struct jscope_change *change)
{
    struct jitdump_state *state = output->state;
    struct jscope_file *listing = &state->file.listing;
    int error = jscope_dump_file_open_listing(&state->file);
    if (error)
        return error;
    struct jitscope_part code =
        jitdump_encode(&state->encoder, change, listing->path, state->listing_lines + 1);
    jscope_buf_clear(&state->listing);
    jscope_jitdump_put_listing(&state->listing, change->event.record);
    uint64_t size = (uint64_t)state->listing.size + state->encoder.records.size + code.size;
    if (!jscope_cap_take(&state->cap, output, size))
        return 0;
    error = jscope_dump_file_list(&state->file, &state->listing, state->listing_lines);
    state->listing_lines += change->event.record->ir_count + 1;
    return error ? error : jitdump_write(&state->encoder, code);
}

/* A short cut for new code that has only a name: its one record goes straight into staging. */
static bool jitdump_try_plain(struct jitdump_state *state, const struct jscope_change *change)
{
    struct jitdump_encoder *encoder = &state->encoder;
    const struct jscope_record *record = change->record;
    if (!change->bytes || record->payload_size)
        return false;
    size_t head = sizeof(struct jscope_jitdump_load) + record->label_length + 1;
    uint64_t size = (uint64_t)head + record->length;
    unsigned char *space = jscope_dump_file_space(&state->file, size);
    if (!space || size > state->cap.left)
        return false;
    jscope_jitdump_store_load(space,
                              &(struct jscope_jitdump_code){.record = change->event.record,
                                                            .label_length = record->label_length,
                                                            .time = record->added,
                                                            .index = encoder->index,
                                                            .pid = encoder->pid,
                                                            .tid = jscope_os_tid()});
    memcpy(space + head, change->bytes, record->length);
    const uint32_t id_and_size[] = {JSCOPE_JITDUMP_LOAD, (uint32_t)size};
    jscope_dump_file_publish(&state->file, id_and_size, (size_t)size);
    state->cap.left -= size;
    encoder->time = record->added;
    encoder->index++;
    return true;
}

static int jitdump_change_in_full(void *context, const struct jscope_change *change)
{
    struct jscope_output *output = context;
    struct jitdump_state *state = output->state;
    const struct jitscope_record *record =
        change->event.type == JITSCOPE_EVENT_REMOVE ? NULL : change->event.record;
    if (state->cap.reached) {
        jscope_output_drop(output);
        return 0;
    }
    if (record && record->length > JITDUMP_CODE_MAX) {
        jscope_output_drop(output);
        jscope_complain(&output->scope->log, -EFBIG,
                        "'%.200s' is left out of the jitdump, which takes code of up to 1 GiB",
                        record->label);
    } else if (JITSCOPE_WITH_NOTES && record && record->ir_count &&
               jscope_output_detail(output->scope) >= JITSCOPE_DETAIL_IR) {
        return jitdump_change_with_listing(output, change);
    }
    struct jitscope_part code = jitdump_encode(&state->encoder, change, NULL, 0);
    if (!jscope_cap_take(&state->cap, output, (uint64_t)state->encoder.records.size + code.size))
        return 0;
    return jitdump_write(&state->encoder, code);
}

/* Writes the live code again, since an emptied dump would leave it without names. */
static JSCOPE_RARE int jitdump_refill(struct jscope_output *output)
{
    struct jitdump_state *state = output->state;
    state->file.was_emptied = false;
    return jscope_replay(&output->scope->registry, JITSCOPE_REPLAY_LIVE, jitdump_change_in_full,
                         output);
}

static int jitdump_change(struct jscope_output *output, const struct jscope_change *change)
{
    struct jitdump_state *state = output->state;
    if (jitdump_try_plain(state, change))
        return 0;
    int error = jitdump_change_in_full(output, change);
    return error == 0 && state->file.was_emptied ? jitdump_refill(output) : error;
}

static int jitdump_patch(struct jscope_output *output, const struct jscope_patch *patch)
{
    struct jitdump_state *state = output->state;
    struct jitdump_encoder *encoder = &state->encoder;
    if (patch->record->length > JITDUMP_CODE_MAX)
        return 0;
    encoder->time = patch->time;
    jscope_buf_clear(&encoder->records);
    void *space = jscope_jitdump_put_patch(&encoder->records, patch->time,
                                           patch->record->start + patch->offset, patch->length);
    if (space)
        jscope_record_copy_code(patch->record, patch->offset, patch->length, space);
    if (!jscope_cap_take(&state->cap, output, encoder->records.size))
        return 0;
    int error = jitdump_write(encoder, (struct jitscope_part){0});
    return error == 0 && state->file.was_emptied ? jitdump_refill(output) : error;
}

static int jitdump_flush(struct jscope_output *output, bool last)
{
    struct jscope_dump_file *file = &((struct jitdump_state *)output->state)->file;
    int error = jscope_dump_file_flush(file);
    if (error == 0 && file->was_emptied && (error = jitdump_refill(output)) == 0)
        error = jscope_dump_file_flush(file);
    if (last)
        jscope_dump_file_end_staging(file);
    return error;
}

static JSCOPE_RARE void jitdump_close(struct jscope_output *output, enum jscope_ending ending)
{
    struct jitdump_state *state = output->state;
    jscope_dump_file_close(&state->file, ending);
    jscope_buf_free(&state->encoder.records);
    jscope_buf_free(&state->listing);
}

static int jitdump_snapshot_change(void *encoder, const struct jscope_change *change)
{
    return jitdump_write(encoder, jitdump_encode(encoder, change, NULL, 0));
}

static int jitdump_snapshot(struct jitscope *scope, struct jscope_span options,
                            struct jscope_writer *writer, struct jscope_reason *reason)
{
    struct jitdump_encoder encoder;
    int error = jscope_options_parse(options, NULL, 0, reason);
    if (error)
        return error;
    jitdump_start(&encoder, scope, writer);
    error = jscope_writer_put_buf(writer, &encoder.records);
    if (error == 0)
        error = jscope_replay(&scope->registry, JITSCOPE_REPLAY_LIVE, jitdump_snapshot_change,
                              &encoder);
    jscope_buf_free(&encoder.records);
    return error;
}

const struct jscope_sink jscope_sink_jitdump = {
    .name = "jitdump",
    .state_size = sizeof(struct jitdump_state),
    .uses = JITSCOPE_LINES | JITSCOPE_IR | JITSCOPE_OPERANDS | JITSCOPE_FRAMES | JITSCOPE_EVENTS,
    .per_process = true,
    .open = jitdump_open,
    .change = jitdump_change,
    .patch = JITSCOPE_WITH_PATCHES ? jitdump_patch : NULL,
    .flush = jitdump_flush,
    .close = jitdump_close,
    .snapshot = JITSCOPE_WITH_SNAPSHOTS ? jitdump_snapshot : NULL,
};
