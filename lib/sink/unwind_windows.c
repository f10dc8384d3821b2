/* JITSCOPE=unwind on Windows: function tables, each for a run of neighbouring functions.
 *
 * A table finds its UNWIND_INFO by a 32-bit offset from the code, so that cannot come from the
 * host's allocator. It goes in pages above the code, and frames of one shape share one copy. */
#include <errno.h>

#include "base/hash.h"
#include "base/map.h"
#include "debuginfo/win64.h"
#include "os/function_table.h"
#include "sink/grouping.h"
#include "sink/sinks.h"

#define TABLES_REGION_BITS 30 /* code this close together shares its copies */
#define TABLES_GROUP_CAPACITY 512u

/* A table hides any other inside its span. So it spans no gap that holds a whole page, and unless
 * the host asked for this output, none that is more than padding. */
#define TABLES_GAP 4096u
#define TABLES_PADDING 16u

/* The head of JSCOPE_TABLE_PAGES_SIZE bytes. */
struct tables_pages {
    struct tables_pages *next;
    size_t used;
};

struct tables_function {
    struct jscope_group_node node;
    uint32_t count;
    uint32_t gap;                   /* a table does not span this many bytes before it */
    struct jscope_table_row rows[]; /* from its own start */
};

/* A group's object is a list of these, the highest first. */
struct tables_table {
    struct tables_table *lower, *higher;
    void *handle;
    uint64_t start, end;
    uint32_t count;
    struct jscope_table_row rows[];
};

struct tables_state {
    struct jscope_grouping grouping; /* first, so that its calls can find the rest */
    struct jscope_map infos;
    struct jscope_buf rows;
    struct tables_pages *pages;
    bool has_removals; /* since the last commit */
    bool was_refused;  /* under JSCOPE_GLOBAL_SINKS */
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

static size_t tables_size(uint32_t count)
{
    return sizeof(struct tables_table) + count * sizeof(struct jscope_table_row);
}

/* Whether a table from `start`, whose last item comes just before this one, can take it too. */
static bool tables_takes(uint64_t start, const struct jscope_group_item *item)
{
    const struct tables_function *function = (const void *)item->node;
    uint64_t farthest = item->length;
    for (uint32_t i = 0; i < function->count; i++)
        farthest = function->rows[i].info > farthest ? function->rows[i].info : farthest;
    return item->start - (item[-1].start + item[-1].length) < function->gap &&
           item->start - start + farthest <= UINT32_MAX;
}

static struct tables_table *tables_new(const struct jscope_heap *heap,
                                       const struct jscope_group_item *items, size_t item_count)
{
    uint32_t count = 0;
    for (size_t i = 0; i < item_count; i++)
        count += ((const struct tables_function *)items[i].node)->count;
    struct tables_table *table = jscope_alloc(heap, tables_size(count));
    if (!table)
        return NULL;
    *table = (struct tables_table){.start = items->start};
    for (const struct jscope_group_item *item = items; item < items + item_count; item++) {
        const struct tables_function *function = (const void *)item->node;
        uint32_t shift = (uint32_t)(item->start - table->start);
        for (uint32_t i = 0; i < function->count; i++) {
            struct jscope_table_row row = function->rows[i];
            table->rows[table->count++] =
                (struct jscope_table_row){row.start + shift, row.end + shift, row.info + shift};
        }
        table->end = item->start + item->length;
    }
    return table;
}

static void tables_discard(struct jscope_grouping *grouping, struct jscope_group *group)
{
    for (struct tables_table *table = group->object, *lower; table; table = lower) {
        lower = table->lower;
        jscope_free(grouping->heap, table, tables_size(table->count));
    }
}

static int tables_build(struct jscope_grouping *grouping, struct jscope_group *group)
{
    const struct jscope_group_item *items = group->items;
    for (size_t first = 0, end = 1; first < group->count; first = end++) {
        while (end < group->count && tables_takes(items[first].start, &items[end]))
            end++;
        struct tables_table *table = tables_new(grouping->heap, items + first, end - first);
        if (!table) {
            tables_discard(grouping, group);
            return -ENOMEM;
        }
        table->lower = group->object;
        if (table->lower)
            table->lower->higher = table;
        group->object = table;
    }
    return 0;
}

/* Tables are published downwards and withdrawn upwards, as the grouping's groups are. */
static void tables_publish(struct jscope_grouping *grouping, struct jscope_group *group)
{
    for (struct tables_table *table = group->object; table; table = table->lower) {
        table->handle =
            jscope_table_add(table->rows, table->count, table->start, table->end - table->start);
        ((struct tables_state *)grouping)->was_refused |= !table->handle;
    }
}

static void tables_withdraw(struct jscope_grouping *grouping, struct jscope_group *group)
{
    struct tables_table *table = group->object;
    (void)grouping;
    while (table->lower)
        table = table->lower;
    for (; table; table = table->higher)
        if (table->handle)
            jscope_table_remove(table->handle);
}

static const struct jscope_grouping_kind tables_kind = {
    .capacity = TABLES_GROUP_CAPACITY,
    .build = tables_build,
    .publish = tables_publish,
    .withdraw = tables_withdraw,
    .discard = tables_discard,
};

static int tables_commit(struct jscope_output *output)
{
    struct tables_state *state = output->state;
    int error = jscope_grouping_commit(&state->grouping);
    state->has_removals = false;
    jscope_mutex_lock(jscope_os_global(JSCOPE_GLOBAL_SINKS));
    error = error ? error : state->was_refused ? -ENOMEM : 0;
    jscope_mutex_unlock(jscope_os_global(JSCOPE_GLOBAL_SINKS));
    return error;
}

/* Fills the state's `rows`. */
static int tables_encode(struct jscope_output *output, const struct jitscope_record *record)
{
    struct tables_state *state = output->state;
    struct jscope_frames frames;
    struct jscope_frame frame;
    struct jscope_win64_info info;
    int error = 0;
    jscope_grouping_trim(&state->rows);
    if (!jscope_frames_open(&frames, record))
        return 0;
    while (error == 0 && jscope_frames_next(&frames, &frame)) {
        struct jscope_table_row row = {.start = frame.offset, .end = frame.offset + frame.length};
        error = jscope_win64_encode(&info, &frames, &frame, &output->reason);
        if (error == 0)
            error = tables_place(state, record->start, &info, &row.info);
        jscope_buf_put(&state->rows, &row, sizeof row);
    }
    return error ? error : state->rows.error;
}

static int tables_add(struct jscope_output *output, const struct jitscope_record *record)
{
    struct tables_state *state = output->state;
    if (record->unwind_size == 0)
        return 0;
    /* The table of evicted code must be gone before we ask whether the host has one there. */
    int error = output->is_from_environment && state->has_removals ? tables_commit(output) : 0;
    if (error == 0 && output->is_from_environment && jscope_table_exists(record->start)) {
        jscope_output_drop(output); /* ours could hide the host's, with its exception handlers */
        return 0;
    }
    if (error == 0)
        error = tables_encode(output, record);
    if (error == -ERANGE) {
        jscope_output_drop(output);
        jscope_complain(&output->scope->log, error,
                        "'%.200s' cannot be unwound: leave 64 KiB unreserved within 4 GiB above it",
                        record->name);
        return 0;
    }
    uint32_t count = (uint32_t)(state->rows.size / sizeof(struct jscope_table_row));
    if (error || count == 0)
        return error;
    struct tables_function *function =
        jscope_grouping_add(&state->grouping, record->start, record->length, count,
                            sizeof *function + state->rows.size);
    if (!function)
        return -ENOMEM;
    function->count = count;
    function->gap = output->is_from_environment ? TABLES_PADDING : TABLES_GAP;
    memcpy(function->rows, state->rows.data, state->rows.size);
    return 0;
}

static int tables_change(struct jscope_output *output, const struct jscope_change *change)
{
    struct tables_state *state = output->state;
    const struct jitscope_event *event = &change->event;
    const struct jitscope_record *gone =
        event->type == JITSCOPE_EVENT_REMOVE ? event->record : event->old;
    int error = 0;
    if (gone && gone->unwind_size) {
        state->has_removals = true;
        error = jscope_grouping_remove(&state->grouping, gone->start, gone->length);
    }
    if (error == 0 && (event->type == JITSCOPE_EVENT_ADD || event->type == JITSCOPE_EVENT_MOVE))
        error = tables_add(output, event->record);
    return error;
}

static int tables_open(struct jscope_output *output, struct jscope_span options)
{
    struct tables_state *state = output->state;
    state->infos.heap = state->rows.heap = &output->scope->heap;
    if (jscope_os_elf_machine() != JSCOPE_MACHINE_X64)
        return jscope_reason_set(&output->reason, -ENOTSUP, "on Windows it needs x86-64");
    jscope_grouping_open(&state->grouping, &tables_kind, &output->scope->heap);
    return jscope_options_parse(options, NULL, 0, &output->reason);
}

static void tables_close(struct jscope_output *output, enum jscope_ending ending)
{
    struct tables_state *state = output->state;
    (void)ending;
    jscope_grouping_close(&state->grouping);
    for (struct tables_pages *pages = state->pages, *next; pages; pages = next) {
        next = pages->next;
        jscope_table_pages_free(pages);
    }
    jscope_buf_free(&state->rows);
    jscope_map_free(&state->infos);
}

const struct jscope_sink jscope_sink_unwind_windows = {
    .name = "unwind",
    .state_size = sizeof(struct tables_state),
    .needs = JITSCOPE_FRAMES,
    .host_may_depend = true,
    .open = tables_open,
    .change = tables_change,
    .commit = tables_commit,
    .close = tables_close,
};
