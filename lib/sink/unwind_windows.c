/* JITSCOPE=unwind on Windows: one function table for each entry.
 *
 * A table finds its UNWIND_INFO by a 32-bit offset from the code, so that cannot come from the
 * host's allocator. It goes in pages above the code, and frames of one shape share one copy. */
#include <errno.h>

#include "base/hash.h"
#include "base/map.h"
#include "debuginfo/win64.h"
#include "os/function_table.h"
#include "sink/sinks.h"

#define TABLES_REGION_BITS 30 /* code this close together shares its copies */

/* The head of JSCOPE_TABLE_PAGES_SIZE bytes. */
struct tables_pages {
    struct tables_pages *next;
    size_t used;
};

struct tables_table {
    struct tables_table *next, **link;
    void *handle;
    uint32_t count;
    struct jscope_table_row rows[];
};

struct tables_state {
    struct jscope_map by_start, infos;
    struct tables_table *all;
    struct tables_pages *pages;
};

static bool tables_reaches(uint64_t start, const void *memory)
{
    return (uintptr_t)memory > start && (uintptr_t)memory - start <= UINT32_MAX;
}

static unsigned char *tables_allocate(struct tables_state *state, uint64_t start, size_t size)
{
    struct tables_pages *pages = state->pages;
    while (pages && (size > JSCOPE_TABLE_PAGES_SIZE - pages->used ||
                     !tables_reaches(start, (unsigned char *)pages + pages->used)))
        pages = pages->next;
    if (!pages) {
        pages = jscope_table_pages_new(start);
        if (!pages)
            return NULL;
        *pages = (struct tables_pages){state->pages, sizeof *pages};
        state->pages = pages;
    }
    pages->used += size;
    return (unsigned char *)pages + pages->used - size;
}

/* Sets *offset to where a copy of `info` lies above `start`. */
static int tables_place(struct tables_state *state, uint64_t start,
                        const struct jscope_win64_info *info, uint32_t *offset)
{
    const size_t header = 4; /* which gives the size of the rest */
    uint64_t key = jscope_hash(start >> TABLES_REGION_BITS, info->bytes, info->size);
    unsigned char *copy = jscope_map_get(&state->infos, key);
    if (!tables_reaches(start, copy) || memcmp(copy, info->bytes, header) != 0 ||
        memcmp(copy, info->bytes, info->size) != 0) {
        if (jscope_map_reserve(&state->infos) != 0)
            return -ENOMEM;
        copy = tables_allocate(state, start, info->size);
        if (!copy)
            return -ERANGE;
        memcpy(copy, info->bytes, info->size);
        jscope_map_put(&state->infos, key, copy);
    }
    *offset = (uint32_t)((uintptr_t)copy - start);
    return 0;
}

static int tables_fill(struct jscope_output *output, struct tables_table *table,
                       const struct jitscope_record *record)
{
    struct jscope_frames frames;
    struct jscope_frame frame;
    struct jscope_win64_info info;
    jscope_frames_open(&frames, record);
    for (struct jscope_table_row *row = table->rows; jscope_frames_next(&frames, &frame); row++) {
        *row = (struct jscope_table_row){.start = frame.offset, .end = frame.offset + frame.length};
        int error = jscope_win64_encode(&info, &frames, &frame, &output->reason);
        if (error == 0)
            error = tables_place(output->state, record->start, &info, &row->info);
        if (error)
            return error;
    }
    table->handle = jscope_table_add(table->rows, table->count, record->start, record->length);
    return table->handle ? 0 : -ENOMEM;
}

static size_t tables_size(uint32_t count)
{
    return sizeof(struct tables_table) + count * sizeof(struct jscope_table_row);
}

static void tables_free(const struct jscope_heap *heap, struct tables_table *table)
{
    if (table->handle)
        jscope_table_remove(table->handle);
    *table->link = table->next;
    if (table->next)
        table->next->link = table->link;
    jscope_free(heap, table, tables_size(table->count));
}

static uint32_t tables_count_frames(const struct jitscope_record *record)
{
    struct jscope_frames frames;
    struct jscope_frame frame;
    uint32_t count = 0;
    if (jscope_frames_open(&frames, record))
        while (jscope_frames_next(&frames, &frame))
            count++;
    return count;
}

static int tables_add(struct jscope_output *output, const struct jitscope_record *record)
{
    struct tables_state *state = output->state;
    uint32_t count = tables_count_frames(record);
    if (count == 0)
        return 0;
    if (output->is_from_environment && jscope_table_exists(record->start)) {
        jscope_output_drop(output); /* ours could hide the host's, with its exception handlers */
        return 0;
    }
    if (jscope_map_reserve(&state->by_start) != 0)
        return -ENOMEM;
    struct tables_table *table = jscope_alloc(&output->scope->heap, tables_size(count));
    if (!table)
        return -ENOMEM;
    *table = (struct tables_table){.next = state->all, .link = &state->all, .count = count};
    if (table->next)
        table->next->link = &table->next;
    state->all = table;
    jscope_map_put(&state->by_start, record->start, table);

    int error = tables_fill(output, table, record);
    if (error != -ERANGE)
        return error;
    jscope_output_drop(output);
    jscope_complain(&output->scope->log, error,
                    "'%.200s' cannot be unwound: leave 64 KiB unreserved within 4 GiB above it",
                    record->name);
    return 0;
}

static int tables_change(struct jscope_output *output, const struct jscope_change *change)
{
    struct tables_state *state = output->state;
    const struct jitscope_event *event = &change->event;
    if (event->type == JITSCOPE_EVENT_REMOVE || event->type == JITSCOPE_EVENT_MOVE) {
        uint64_t start = event->old ? event->old->start : event->record->start;
        struct tables_table *table = jscope_map_get(&state->by_start, start);
        if (table) {
            jscope_map_remove(&state->by_start, start);
            tables_free(&output->scope->heap, table);
        }
    }
    if (event->type == JITSCOPE_EVENT_ADD || event->type == JITSCOPE_EVENT_MOVE)
        return tables_add(output, event->record);
    return 0;
}

static int tables_open(struct jscope_output *output, struct jscope_span options)
{
    struct tables_state *state = output->state;
    state->by_start.heap = state->infos.heap = &output->scope->heap;
    if (jscope_os_elf_machine() != JSCOPE_MACHINE_X64)
        return jscope_reason_set(&output->reason, -ENOTSUP, "on Windows it needs x86-64");
    return jscope_options_parse(options, NULL, 0, &output->reason);
}

static void tables_close(struct jscope_output *output, enum jscope_ending ending)
{
    struct tables_state *state = output->state;
    (void)ending;
    for (struct tables_table *table = state->all, *next; table; table = next) {
        next = table->next;
        tables_free(&output->scope->heap, table);
    }
    for (struct tables_pages *pages = state->pages, *next; pages; pages = next) {
        next = pages->next;
        jscope_table_pages_free(pages);
    }
    jscope_map_free(&state->by_start);
    jscope_map_free(&state->infos);
}

const struct jscope_sink jscope_sink_unwind_windows = {
    .name = "unwind",
    .state_size = sizeof(struct tables_state),
    .needs = JITSCOPE_FRAMES,
    .host_may_depend = true,
    .open = tables_open,
    .change = tables_change,
    .close = tables_close,
};
