/* The cache is one to three heaps, each cut into segments. A map holds a byte for each segment:
 * how far to go back towards the start of its block, 0 there, and 255 if it is free. A block is a
 * small header and a blob. Blobs are freed and their memory is reused, so one that is cached here
 * is compared with its header again and again. */
#include "runtime/jvm/blobs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/index.h"
#include "base/memory.h"
#include "base/number.h"

enum {
    MOST_HEAPS = 8,
    FREE_SEGMENT = 255,
    MOST_HOPS = 4096,
    MOST_BLOB_BYTES = 64 << 20,
    MOST_FRAME_WORDS = 1 << 17,
    MOST_CACHED_BYTES = 32 << 20,
    SHORTCUTS = 1 << 14,
    RECENT_TICKS = 40,
    LATELY_TICKS = 200
};

struct heap {
    struct range range;
    uint64_t segment_map;
    unsigned shift;
};

/* What tells a blob from a later one at the same address. */
struct identity {
    uint64_t name, size, compilation;
};

struct entry {
    struct jvm_blob blob;
    struct jvm_blobs *owner;
    struct identity identity;
    uint64_t checked_tick, checked_epoch;
    bool in_use;        /* at that check; else it is about to be freed */
    uint64_t safe_time; /* an earlier sample may be of other code */
    size_t counted_bytes;
    unsigned shortcut_count; /* it is freed when it has left the map and this is 0 */
    bool in_map;
};

struct jvm_blobs {
    const struct jvm *jvm;
    struct jvm_epoch *epoch;
    struct heap heaps[MOST_HEAPS];
    size_t heap_count;
    struct range_map entries;
    struct entry *last_found;
    size_t bytes;
    uint64_t serial;
    uint64_t freed_time; /* when we last found that code was gone which had run lately */
    struct entry *shortcuts[SHORTCUTS]; /* by a hash of an address in each */
};

/* ---- Heaps ---- */

static void add_heap(struct jvm_blobs *blobs, uint64_t address)
{
    const struct jvm *jvm = blobs->jvm;
    const struct jvm_layout *layout = &jvm->layout;
    uint64_t memory = address + layout->heap_memory.offset;
    struct heap heap = {
        {jvm_read(jvm, memory, layout->space_start), jvm_read(jvm, memory, layout->space_end)},
        jvm_read(jvm, address + layout->heap_segment_map.offset, layout->space_start),
        (unsigned)jvm_read(jvm, address, layout->heap_segment_shift)};
    if (heap.range.start && heap.range.start < heap.range.end && heap.range.end <= INT64_MAX &&
        heap.shift > 0 && heap.shift < 16)
        blobs->heaps[blobs->heap_count++] = heap;
}

static const struct heap *find_heap(const struct jvm_blobs *blobs, uint64_t address)
{
    for (const struct heap *heap = blobs->heaps; heap < blobs->heaps + blobs->heap_count; heap++)
        if (address >= heap->range.start && address < heap->range.end)
            return heap;
    return NULL;
}

/* The start of the blob whose block covers the address, or 0. */
static uint64_t find_start(const struct jvm *jvm, const struct heap *heap, uint64_t address)
{
    uint64_t segment = (address - heap->range.start) >> heap->shift;
    for (unsigned hops = 0; hops < MOST_HOPS; hops++) {
        uint8_t back = 0;
        if (!memory_read(jvm->memory, heap->segment_map + segment, &back, 1) ||
            back == FREE_SEGMENT || back > segment)
            return 0;
        if (back == 0)
            return heap->range.start + (segment << heap->shift) + jvm->layout.block_bytes.offset;
        segment -= back;
    }
    return 0;
}

/* ---- Headers ---- */

/* Gives an empty header for a block that is free. */
static bool read_header(const struct jvm *jvm, uint64_t start, struct jvm_object *header)
{
    uint64_t before = jvm->layout.block_bytes.offset;
    /* A small stub can be shorter than an nmethod's header, and end the heap's last page. */
    if (!jvm_read_object(jvm, start - before, before + jvm->layout.nmethod_bytes.offset, header) &&
        !jvm_read_object(jvm, start - before, before, header))
        return false;
    bool is_used = before <= header->size && jvm_get(header, jvm->layout.block_used);
    header->size = is_used ? header->size - before : 0;
    if (is_used)
        memmove(header->bytes, header->bytes + before, header->size);
    return true;
}

static struct identity identify(const struct jvm_layout *layout, const struct jvm_object *header,
                                enum jvm_blob_kind kind)
{
    return (struct identity){jvm_get(header, layout->blob_name), jvm_get(header, layout->blob_size),
                             kind == JVM_COMPILED ? jvm_get(header, layout->nmethod_id) : 0};
}

/* Some versions store an address, and others its offset from the blob's start. */
static uint64_t either(const struct jvm_object *header, uint64_t start, struct jvm_field address,
                       struct jvm_field offset)
{
    return address.size ? jvm_get(header, address) : start + jvm_get(header, offset);
}

/* Up to JDK 22 it follows the code. Later versions keep more and more of it in blocks apart. */
static struct jvm_debug_info locate_debug_info(const struct jvm_layout *layout,
                                               const struct jvm_object *header,
                                               const struct jvm_blob *blob)
{
    struct jvm_debug_info debug = {.oop_maps = jvm_get(header, layout->blob_oop_maps)};
    uint64_t start = blob->range.start, metadata = jvm_get(header, layout->metadata_offset);
    if (!layout->immutable_data.size) {
        uint64_t scopes = either(header, start, layout->scopes_begin, layout->scopes_offset);
        uint64_t positions = start + jvm_get(header, layout->pcs_offset);
        debug.metadata = (struct range){start + metadata, scopes};
        debug.scopes = (struct range){scopes, positions};
        debug.positions =
            (struct range){positions, start + jvm_get(header, layout->dependencies_offset)};
        return debug;
    }
    uint64_t fixed = jvm_get(header, layout->immutable_data);
    uint64_t scopes = fixed + jvm_get(header, layout->scopes_offset);
    debug.positions = (struct range){fixed + jvm_get(header, layout->pcs_offset), scopes};
    debug.scopes = (struct range){scopes, fixed + jvm_get(header, layout->immutable_size)};
    uint64_t changing = jvm_get(header, layout->blob_mutable_data);
    debug.metadata = changing
                         ? (struct range){changing + jvm_get(header, layout->blob_relocation_size),
                                          changing + jvm_get(header, layout->blob_mutable_size)}
                         : (struct range){blob->code.end + metadata, blob->range.end};
    return debug;
}

static void describe_compiled(const struct jvm_layout *layout, const struct jvm_object *header,
                              struct jvm_blob *blob)
{
    uint64_t start = blob->range.start;
    blob->kind = JVM_COMPILED;
    blob->method = jvm_get(header, layout->nmethod_method);
    blob->level = (unsigned)jvm_get(header, layout->nmethod_level);
    blob->deopt_handlers[0] = either(header, start, layout->deopt_begin, layout->deopt_offset);
    blob->deopt_handlers[1] =
        either(header, start, layout->deopt_handle_begin, layout->deopt_handle_offset);
    blob->original_pc_offset = jvm_get(header, layout->original_pc_offset);
    blob->debug = locate_debug_info(layout, header, blob);
}

static bool describe(const struct jvm *jvm, uint64_t start, const struct jvm_object *header,
                     struct jvm_blob *blob)
{
    const struct jvm_layout *layout = &jvm->layout;
    uint64_t size = jvm_get(header, layout->blob_size);
    *blob = (struct jvm_blob){
        .range = {start, start + size},
        .code = {either(header, start, layout->blob_code_begin, layout->blob_code_offset),
                 start + jvm_get(header, layout->blob_data_offset)},
        .kind = JVM_STUB};
    if (size > MOST_BLOB_BYTES || blob->code.start <= start || blob->code.start >= blob->code.end ||
        blob->code.end > blob->range.end ||
        !memory_text(jvm->memory, jvm_get(header, layout->blob_name), blob->name,
                     sizeof blob->name))
        return false;
    int64_t words = jvm_get_signed(header, layout->blob_frame_size);
    int64_t complete = jvm_get_signed(header, layout->blob_frame_complete);
    blob->frame_bytes = words > 0 && words < MOST_FRAME_WORDS ? (uint64_t)words * 8 : 0;
    blob->frame_complete = complete > 0 ? blob->code.start + (uint64_t)complete : 0;
    if (strcmp(blob->name, "Interpreter") == 0)
        blob->kind = JVM_INTERPRETER;
    else if (strcmp(blob->name, "nmethod") == 0 || strcmp(blob->name, "native nmethod") == 0)
        describe_compiled(layout, header, blob);
    return true;
}

/* ---- The cache ---- */

static void release_entry(void *item)
{
    struct entry *entry = item;
    entry->owner->bytes -= entry->counted_bytes;
    if (entry->blob.note)
        entry->blob.free_note(entry->blob.note);
    entry->in_map = false;
    if (!entry->shortcut_count)
        free(entry);
}

static void set_shortcut(struct entry **shortcut, struct entry *entry)
{
    struct entry *old = *shortcut;
    *shortcut = entry;
    if (entry)
        entry->shortcut_count++;
    if (old && --old->shortcut_count == 0 && !old->in_map)
        free(old);
}

static struct entry *find_cached(struct jvm_blobs *blobs, uint64_t address)
{
    struct entry **shortcut = &blobs->shortcuts[hash_word(0, address) % SHORTCUTS];
    struct entry *entry = *shortcut;
    if (entry && entry->in_map && address >= entry->blob.range.start &&
        address < entry->blob.range.end)
        return entry;
    entry = range_map_find(&blobs->entries, address);
    set_shortcut(shortcut, entry);
    return entry;
}

static void mark_checked(struct jvm_blobs *blobs, struct entry *entry,
                         const struct jvm_object *header)
{
    entry->checked_tick = blobs->jvm->tick;
    entry->checked_epoch = blobs->epoch->number;
    entry->in_use =
        entry->blob.kind != JVM_COMPILED || jvm_get(header, blobs->jvm->layout.nmethod_state) == 0;
}

/* False, and the entry is gone, if the blob is. */
static bool check(struct jvm_blobs *blobs, struct entry *entry)
{
    const struct jvm *jvm = blobs->jvm;
    struct jvm_object header;
    bool was_read = read_header(jvm, entry->blob.range.start, &header);
    struct identity now = identify(&jvm->layout, &header, entry->blob.kind);
    if (was_read ? memcmp(&now, &entry->identity, sizeof now) == 0 : errno == ESRCH) {
        mark_checked(blobs, entry, &header);
        return true;
    }
    if (jvm->tick < entry->checked_tick + LATELY_TICKS)
        blobs->freed_time = clock_now();
    range_map_remove(&blobs->entries, entry->blob.range);
    return false;
}

static struct entry *load(struct jvm_blobs *blobs, const struct heap *heap, uint64_t address)
{
    const struct jvm *jvm = blobs->jvm;
    uint64_t start = find_start(jvm, heap, address);
    struct jvm_object header;
    struct jvm_blob blob;
    if (!start || start > address || !read_header(jvm, start, &header) ||
        !describe(jvm, start, &header, &blob))
        return NULL;
    blob.serial = ++blobs->serial;
    struct entry *entry = xmalloc(sizeof *entry);
    *entry = (struct entry){.blob = blob,
                            .owner = blobs,
                            .identity = identify(&jvm->layout, &header, blob.kind),
                            .in_map = true};
    if (blob.kind == JVM_COMPILED)
        entry->safe_time = number_max(blobs->freed_time, jvm_epoch_safe_time(blobs->epoch, jvm));
    mark_checked(blobs, entry, &header);
    range_map_add(&blobs->entries, &entry->blob.range);
    return entry;
}

/* Only the note of the blob that was handed out last can have grown. */
static void limit_size(struct jvm_blobs *blobs)
{
    struct entry *entry = blobs->last_found;
    if (entry) {
        size_t bytes = sizeof *entry + entry->blob.note_bytes;
        blobs->bytes += bytes - entry->counted_bytes;
        entry->counted_bytes = bytes;
    }
    blobs->last_found = NULL;
    if (blobs->bytes > MOST_CACHED_BYTES)
        range_map_clear(&blobs->entries);
}

static struct jvm_blob *hand_out(struct jvm_blobs *blobs, struct entry *entry, uint64_t address)
{
    if (!entry || address < entry->blob.code.start || address >= entry->blob.code.end ||
        blobs->epoch->sample_time < entry->safe_time)
        return NULL;
    blobs->last_found = entry;
    return &entry->blob;
}

struct jvm_blob *jvm_blobs_find(struct jvm_blobs *blobs, uint64_t address)
{
    const struct heap *heap = find_heap(blobs, address);
    if (!heap)
        return NULL;
    limit_size(blobs);
    struct entry *entry = find_cached(blobs, address);
    if (!entry || (entry->blob.kind != JVM_INTERPRETER && entry->checked_tick != blobs->jvm->tick &&
                   !check(blobs, entry)))
        entry = load(blobs, heap, address);
    return hand_out(blobs, entry, address);
}

struct jvm_blob *jvm_blobs_find_recent(struct jvm_blobs *blobs, uint64_t address)
{
    limit_size(blobs);
    struct entry *entry = find_cached(blobs, address);
    bool is_recent = entry && entry->in_use && entry->checked_epoch == blobs->epoch->number &&
                     blobs->jvm->tick < entry->checked_tick + RECENT_TICKS;
    return is_recent ? hand_out(blobs, entry, address) : NULL;
}

bool jvm_blobs_cover(const struct jvm_blobs *blobs, uint64_t address)
{
    return find_heap(blobs, address);
}

struct jvm_blobs *jvm_blobs_new(const struct jvm *jvm, struct jvm_epoch *epoch)
{
    const struct jvm_layout *layout = &jvm->layout;
    struct jvm_blobs *blobs = xmalloc(sizeof *blobs);
    *blobs = (struct jvm_blobs){.jvm = jvm, .epoch = epoch, .entries.release = release_entry};
    if (layout->only_heap.size) {
        add_heap(blobs, jvm_read(jvm, 0, layout->only_heap));
    } else {
        uint64_t array = jvm_read(jvm, 0, layout->heaps);
        uint64_t heaps = jvm_read(jvm, array, layout->array_data);
        uint64_t count = jvm_read(jvm, array, layout->array_length);
        for (uint64_t i = 0; i < count && i < MOST_HEAPS; i++)
            add_heap(blobs, memory_number(jvm->memory, heaps + i * sizeof heaps, sizeof heaps));
    }
    if (blobs->heap_count)
        return blobs;
    free(blobs);
    return NULL;
}

void jvm_blobs_free(struct jvm_blobs *blobs)
{
    if (!blobs)
        return;
    range_map_clear(&blobs->entries);
    for (size_t i = 0; i < SHORTCUTS; i++)
        set_shortcut(&blobs->shortcuts[i], NULL);
    free(blobs);
}
