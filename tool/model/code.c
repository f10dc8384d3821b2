#include "model/code.h"

#include <stdlib.h>
#include <string.h>

#include "base/index.h"
#include "base/memory.h"
#include "base/message.h"
#include "base/number.h"
#include "model/code_index.h"
#include "model/code_layers.h"
#include "model/code_sort.h"

enum {
    FIRST_BLOCK = 4 << 10,
    LARGEST_BLOCK = 16 << 20,
    LINE_BATCH = 16384, /* map lines are flattened at least this many at a time */
    MAX_EVENTS = INT32_MAX
};

struct source_text {
    const char *name, *text;
    size_t length;
    uint64_t time;
    uint32_t earlier; /* the text that its name had before, plus one */
};

/* An index of consecutive events. New events get a segment of their own, and segments of like size
 * are merged. So there are few of them, and each event is indexed only a few times. */
struct segment {
    size_t first; /* the number of its first event */
    struct code_index index;
};

struct code_table {
    VEC(void *) blocks; /* hold the loads and all texts */
    char *spare;
    size_t spare_size, block_size;
    struct code_origin *origins;

    VEC(struct code *) loads;
    VEC(struct code_event) events;
    size_t sorted;                /* the events up to here are in order of time */
    VEC(struct segment) segments; /* index the events from the first on, without a gap */
    size_t *load_events;          /* each load's event number; made on demand */

    VEC(struct code *) lines; /* each in an allocation of its own, with its name */
    size_t flattened_lines;
    code_layers layers;

    VEC(struct code_patch) patches;
    size_t placed_patches; /* if that is all of them, they are sorted by their code */

    VEC(struct source_text) sources;
    struct index source_index;
    VEC(struct code_image) images;
};

static void *allocate(struct code_table *table, size_t size)
{
    size = (size + 7) / 8 * 8;
    if (size > table->spare_size) {
        if (table->block_size < LARGEST_BLOCK)
            table->block_size = table->block_size ? table->block_size * 8 : FIRST_BLOCK;
        table->spare_size = size > table->block_size ? size : table->block_size;
        *vec_push(&table->blocks) = table->spare = xmalloc(table->spare_size);
    }
    table->spare += size;
    table->spare_size -= size;
    return table->spare - size;
}

static const char *copy_text(char *to, const char *text, size_t length)
{
    memcpy(to, text, length);
    to[length] = '\0';
    return to;
}

static const char *keep_text(struct code_table *table, const char *text, size_t length)
{
    return copy_text(allocate(table, length + 1), text, length);
}

static void free_detail(struct code *code)
{
    if (code->detail)
        free(code->detail->memory);
    free(code->detail);
}

struct code_table *code_table_new(void)
{
    return xcalloc(1, sizeof(struct code_table));
}

void code_table_free(struct code_table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->loads.count; i++)
        free_detail(table->loads.items[i]);
    code_table_forget_maps(table);
    for (struct code_origin *origin = table->origins, *next = NULL; origin; origin = next) {
        next = origin->next;
        if (origin->close)
            origin->close(origin);
    }
    for (size_t i = 0; i < table->blocks.count; i++)
        free(table->blocks.items[i]);
    for (size_t i = 0; i < table->segments.count; i++)
        code_index_free(&table->segments.items[i].index);
    free(table->segments.items);
    index_free(&table->source_index);
    free(table->blocks.items);
    free(table->loads.items);
    free(table->events.items);
    free(table->load_events);
    free(table->lines.items);
    free(table->layers.items);
    free(table->patches.items);
    free(table->sources.items);
    free(table->images.items);
    free(table);
}

void code_table_adopt(struct code_table *table, struct code_origin *origin)
{
    origin->next = table->origins;
    table->origins = origin;
}

struct code_origin *code_table_origins(const struct code_table *table)
{
    return table->origins;
}

/* ---- Loads, moves and unloads ---- */

static void add_event(struct code_table *table, struct code_event event)
{
    if (table->events.count == MAX_EVENTS)
        exit(message_fail("a process may have at most %d loads and unloads", MAX_EVENTS));
    *vec_push(&table->events) = event;
    free(table->load_events);
    table->load_events = NULL;
}

static struct code *add_code(struct code_table *table, struct code value)
{
    struct code *code = allocate(table, sizeof *code);
    *code = value;
    code->index = (uint32_t)table->loads.count;
    *vec_push(&table->loads) = code;
    add_event(table, (struct code_event){code->loaded, code->start, code->length, code});
    return code;
}

void code_table_expect(struct code_table *table, size_t loads)
{
    vec_reserve(&table->loads, loads);
    vec_reserve(&table->events, loads);
}

struct code *code_table_load(struct code_table *table, uint64_t time, uint64_t start,
                             uint64_t length, const char *name, size_t name_length)
{
    struct code code = {.start = start, .length = length, .loaded = time};
    code.name = keep_text(table, name, name_length);
    return add_code(table, code);
}

struct code *code_table_move(struct code_table *table, uint64_t time, const struct code *old,
                             uint64_t start)
{
    struct code code = *old;
    code.start = start;
    code.loaded = time;
    code.flags |= CODE_MOVED;
    code.detail = NULL;
    code_table_unload(table, time, old->start, old->length);
    return add_code(table, code);
}

void code_table_unload(struct code_table *table, uint64_t time, uint64_t start, uint64_t length)
{
    add_event(table, (struct code_event){time, start, length, NULL});
}

static size_t indexed_count(const struct code_table *table)
{
    if (table->segments.count == 0)
        return 0;
    const struct segment *last = &table->segments.items[table->segments.count - 1];
    return last->first + last->index.count;
}

static void drop_segment(struct code_table *table)
{
    code_index_free(&table->segments.items[--table->segments.count].index);
}

/* Indexes the events before `end`. */
static void add_segment(struct code_table *table, size_t end)
{
    if (indexed_count(table) >= end)
        return;
    while (table->segments.count > 0 &&
           table->segments.items[table->segments.count - 1].index.count <=
               2 * (end - indexed_count(table)))
        drop_segment(table);
    size_t first = indexed_count(table);
    struct segment *segment = vec_push(&table->segments);
    segment->first = first;
    code_index_build(&segment->index, table->events.items + first, end - first);
}

static void sort_from(struct code_table *table, size_t first)
{
    struct code_event *events = table->events.items + first;
    size_t count = table->events.count - first;
    struct code_key *keys = xreallocarray(NULL, count, sizeof *keys);
    for (size_t i = 0; i < count; i++)
        keys[i] = (struct code_key){events[i].time, i};
    code_sort(keys, count);
    struct code_event *old = xreallocarray(NULL, count, sizeof *old);
    memcpy(old, events, count * sizeof *old);
    for (size_t i = 0; i < count; i++)
        events[i] = old[keys[i].number];
    free(keys);
    free(old);
}

/* Sorts the new events in, and moves only those old ones that are later than a new one. */
static void sort_events(struct code_table *table)
{
    const struct code_event *events = table->events.items;
    size_t count = table->events.count, kept = table->sorted;
    while (kept < count && (kept == 0 || events[kept - 1].time <= events[kept].time))
        kept++;
    table->sorted = count;
    if (kept == count)
        return;
    for (size_t i = kept; i < count; i++)
        while (kept > 0 && events[kept - 1].time > events[i].time)
            kept--;
    sort_from(table, kept);
    if (indexed_count(table) <= kept)
        return;
    while (indexed_count(table) > kept)
        drop_segment(table);
    add_segment(table, kept); /* apart from the rest, which the next late event may disturb again */
}

static void index_events(struct code_table *table)
{
    sort_events(table);
    add_segment(table, table->events.count);
}

/* The events may have been reallocated since the segment was built. */
static struct code_index *segment_index(struct code_table *table, size_t number)
{
    struct segment *segment = &table->segments.items[number];
    segment->index.events = table->events.items + segment->first;
    return &segment->index;
}

/* The first event from number `first` on that covers the address, or NULL. */
static const struct code_event *next_event(struct code_table *table, uint64_t address, size_t first)
{
    for (size_t i = 0; i < table->segments.count; i++) {
        const struct code_index *index = segment_index(table, i);
        size_t base = table->segments.items[i].first;
        size_t found = code_index_next(index, address, first > base ? first - base : 0);
        if (found != CODE_NO_EVENT)
            return &index->events[found];
    }
    return NULL;
}

const struct code_event *code_table_events(struct code_table *table, size_t *count)
{
    sort_events(table);
    *count = table->events.count;
    return table->events.items;
}

bool code_table_holds(const struct code_table *table, const struct code *code)
{
    return code->index < table->loads.count && table->loads.items[code->index] == code;
}

uint64_t code_table_unloaded(struct code_table *table, const struct code *code)
{
    if (!code_table_holds(table, code))
        return CODE_END_OF_TIME;
    index_events(table);
    if (!table->load_events) {
        table->load_events = xcalloc(table->loads.count, sizeof *table->load_events);
        for (size_t i = 0; i < table->events.count; i++)
            if (table->events.items[i].code)
                table->load_events[table->events.items[i].code->index] = i;
    }
    const struct code_event *next =
        next_event(table, code->start, table->load_events[code->index] + 1);
    return next ? next->time : CODE_END_OF_TIME;
}

/* ---- Map lines ---- */

/* Flattens the new lines onto the old, and frees those that no longer show. */
static void flatten_lines(struct code_table *table)
{
    if (table->flattened_lines == table->lines.count)
        return;
    code_layers_flatten(&table->layers);
    bool *shows = xcalloc(table->lines.count, sizeof *shows);
    for (size_t i = 0; i < table->layers.count; i++)
        shows[table->layers.items[i].code->place] = true;
    size_t kept = 0;
    for (size_t i = 0; i < table->lines.count; i++) {
        struct code *line = table->lines.items[i];
        if (shows[i]) {
            line->place = kept;
            table->lines.items[kept++] = line;
        } else {
            free_detail(line);
            free(line);
        }
    }
    table->flattened_lines = table->lines.count = kept;
    free(shows);
}

void code_table_map_line(struct code_table *table, uint64_t start, uint64_t length,
                         const char *name, size_t name_length, uint32_t flags)
{
    struct code *line = xmalloc(sizeof *line + name_length + 1);
    *line = (struct code){.start = start, .length = length, .flags = flags};
    line->name = copy_text((char *)(line + 1), name, name_length);
    line->place = table->lines.count;
    *vec_push(&table->lines) = line;
    code_layers_add(&table->layers, start, length, line);
    if (table->lines.count >= 2 * table->flattened_lines + LINE_BATCH)
        flatten_lines(table);
}

void code_table_forget_maps(struct code_table *table)
{
    for (size_t i = 0; i < table->lines.count; i++) {
        free_detail(table->lines.items[i]);
        free(table->lines.items[i]);
    }
    table->lines.count = table->flattened_lines = table->layers.count = 0;
    size_t kept = 0;
    for (size_t i = 0; i < table->images.count; i++)
        if (table->images.items[i].loaded)
            table->images.items[kept++] = table->images.items[i];
    table->images.count = kept;
}

/* Lines are numbered after the loads, of which there may be more each time. */
static const struct code *numbered_line(struct code_table *table, size_t place)
{
    struct code *line = table->lines.items[place];
    line->index = (uint32_t)(table->loads.count + place);
    return line;
}

/* ---- Both together ---- */

struct code_hit code_table_find(struct code_table *table, uint64_t address, uint64_t time)
{
    index_events(table);
    const struct code_event *before = NULL, *after = NULL;
    for (size_t i = table->segments.count; i-- > 0 && !before;) {
        struct code_index *index = segment_index(table, i);
        struct code_neighbours found = code_index_find(index, address, time);
        if (found.before != CODE_NO_EVENT)
            before = &index->events[found.before];
        if (found.after != CODE_NO_EVENT)
            after = &index->events[found.after];
    }
    struct code_hit hit = {.until = after ? after->time - 1 : CODE_END_OF_TIME};
    if (before) {
        hit.code = before->code;
        hit.from = before->time;
        hit.unloaded = !hit.code;
        return hit;
    }
    hit.later = after ? after->code : NULL;
    flatten_lines(table);
    const struct code_layer *layer = code_layers_find(&table->layers, address);
    if (layer) {
        hit.code = numbered_line(table, layer->code->place);
        hit.ambiguous = layer->ambiguous;
    }
    return hit;
}

size_t code_table_count(struct code_table *table)
{
    flatten_lines(table);
    return table->loads.count + table->lines.count;
}

size_t code_table_load_count(const struct code_table *table)
{
    return table->loads.count;
}

const struct code *code_table_at(struct code_table *table, size_t index)
{
    if (index < table->loads.count)
        return table->loads.items[index];
    flatten_lines(table);
    return numbered_line(table, index - table->loads.count);
}

void code_table_flatten(struct code_table *table, bool keep_unloaded, code_range_fn *visit,
                        void *context)
{
    code_layers all = {0};
    flatten_lines(table);
    for (size_t i = 0; i < table->layers.count; i++) {
        const struct code_layer *layer = &table->layers.items[i];
        code_layers_add(&all, layer->start, layer->end - layer->start,
                        numbered_line(table, layer->code->place));
    }
    size_t count = 0;
    const struct code_event *events = code_table_events(table, &count);
    for (size_t i = 0; i < count; i++)
        if (events[i].code || !keep_unloaded)
            code_layers_add(&all, events[i].start, events[i].length, events[i].code);
    code_layers_flatten(&all);

    for (size_t i = 0; i < all.count;) { /* rejoins parts that differ only in ambiguity */
        struct code_layer range = all.items[i++];
        while (i < all.count && all.items[i].code == range.code && all.items[i].start == range.end)
            range.end = all.items[i++].end;
        visit(context, range.start, range.end - range.start, range.code);
    }
    free(all.items);
}

/* ---- Patches ---- */

void code_table_patch(struct code_table *table, uint64_t time, uint64_t start, const void *bytes,
                      uint32_t length)
{
    const uint8_t *copy = (const uint8_t *)keep_text(table, bytes, length);
    *vec_push(&table->patches) = (struct code_patch){time, start, copy, length, 0};
}

static int compare_patches(const void *left_item, const void *right_item)
{
    const struct code_patch *left = left_item, *right = right_item;
    int order = number_compare(left->code, right->code);
    return order ? order : number_compare(left->time, right->time);
}

static void place_patches(struct code_table *table)
{
    for (size_t i = 0; i < table->patches.count; i++) {
        struct code_patch *patch = &table->patches.items[i];
        const struct code *code = code_table_find(table, patch->start, patch->time).code;
        bool fits = code && code_table_holds(table, code) &&
                    patch->length <= code->length - (patch->start - code->start);
        patch->code = fits ? code->index : UINT32_MAX;
    }
    qsort(table->patches.items, table->patches.count, sizeof *table->patches.items,
          compare_patches);
    table->placed_patches = table->patches.count;
}

static size_t patches_below(const struct code_table *table, uint32_t code)
{
    size_t low = 0, high = table->patches.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->patches.items[middle].code < code)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct code_patch *code_table_patches(struct code_table *table, const struct code *code,
                                            size_t *count)
{
    *count = 0;
    if (table->patches.count == 0 || !code_table_holds(table, code))
        return NULL;
    if (table->placed_patches < table->patches.count)
        place_patches(table);
    size_t first = patches_below(table, code->index);
    *count = patches_below(table, code->index + 1) - first;
    return table->patches.items + first;
}

/* ---- Sources and images ---- */

static struct source_text *find_source(struct code_table *table, const char *name)
{
    struct index_probe probe = index_probe(&table->source_index, hash_bytes(0, name, strlen(name)));
    for (uint32_t id = 0; index_next(&probe, &id);)
        if (strcmp(table->sources.items[id].name, name) == 0)
            return &table->sources.items[id];
    return NULL;
}

void code_table_add_source(struct code_table *table, uint64_t time, const char *name,
                           const char *text, size_t length)
{
    struct source_text added = {keep_text(table, name, strlen(name)),
                                keep_text(table, text, length), length, time, 0};
    vec_reserve(&table->sources, 1);
    struct source_text *newest = find_source(table, name);
    if (newest) { /* it keeps its place in the index */
        *vec_push(&table->sources) = *newest;
        added.earlier = (uint32_t)table->sources.count;
        *newest = added;
    } else {
        index_add(&table->source_index, hash_bytes(0, name, strlen(name)),
                  (uint32_t)table->sources.count);
        *vec_push(&table->sources) = added;
    }
}

const char *code_table_source(struct code_table *table, const char *name, uint64_t time,
                              size_t *length)
{
    const struct source_text *source = find_source(table, name);
    while (source && source->time > time && source->earlier)
        source = &table->sources.items[source->earlier - 1];
    if (length)
        *length = source ? source->length : 0;
    return source ? source->text : NULL;
}

void code_table_add_image(struct code_table *table, const struct code_image *image)
{
    struct code_image copy = *image;
    copy.path = keep_text(table, image->path, strlen(image->path));
    copy.signature = keep_text(table, image->signature, strlen(image->signature));
    *vec_push(&table->images) = copy;
}

const struct code_image *code_table_images(const struct code_table *table, size_t *count)
{
    *count = table->images.count;
    return table->images.items;
}
