#include "runtime/guest/stack.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/number.h"
#include "base/utf8.h"
#include "runtime/guest/functions.h"
#include "runtime/reader.h"

enum {
    BLOCK_BYTES = 1024,
    BLOCKS = 64,
    LONGEST_TEXT = 1024,
    MOST_LAZY_ROWS = 4096,
    SEARCH_NANOSECONDS = 20000000
};

_Static_assert(sizeof(struct guest_frame) == 8 && sizeof(struct guest_stack) == 16, "whole words");

/* Frames lie close together, so one system call serves many loads. */
struct block {
    uint64_t address, stack_number;
    uint8_t bytes[BLOCK_BYTES];
};

struct guest_stack_reader {
    live_addresses anchors, guests;
    uint64_t next_search;
    struct guest_functions functions;

    /* Of the stack in hand. */
    const struct memory *memory;
    uint64_t stack_number;
    struct jscope_live_guest guest;
    struct block blocks[BLOCKS];
    VEC(uint64_t) records;
    struct number_map places; /* an id -> a frame's `function` */
};

struct guest_stack_reader *guest_stack_reader_new(const live_addresses *anchors)
{
    struct guest_stack_reader *reader = xcalloc(1, sizeof *reader);
    for (size_t i = 0; i < anchors->count; i++)
        *vec_push(&reader->anchors) = anchors->items[i];
    return reader;
}

void guest_stack_reader_free(struct guest_stack_reader *reader)
{
    guest_functions_free(&reader->functions);
    free(reader->anchors.items);
    free(reader->guests.items);
    free(reader->records.items);
    free(reader);
}

static bool read_through_blocks(void *context, uint64_t address, void *into, size_t size)
{
    struct guest_stack_reader *reader = context;
    uint64_t offset = address % BLOCK_BYTES, start = address - offset;
    struct block *block = &reader->blocks[address / BLOCK_BYTES % BLOCKS];
    if (offset + size > BLOCK_BYTES)
        return memory_read(reader->memory, address, into, size);
    if (block->address != start || block->stack_number != reader->stack_number) {
        bool is_read = memory_read(reader->memory, start, block->bytes, BLOCK_BYTES);
        block->address = start;
        block->stack_number = is_read ? reader->stack_number : 0;
        if (!is_read)
            return false;
    }
    memcpy(into, block->bytes + offset, size);
    return true;
}

/* Leaves the thread's guest in `reader->guest`. Gives 0 if it has none. */
static uint64_t root_in_known_guests(struct guest_stack_reader *reader, uint64_t thread)
{
    uint64_t root = 0, *guests = reader->guests.items;
    for (size_t i = 0; i < reader->guests.count && !root; i++)
        if (guest_read(reader->memory, guests[i], &reader->guest))
            root = guest_table_get(reader->memory, &reader->guest.threads, thread);
    return root;
}

static uint64_t find_root(struct guest_stack_reader *reader, uint64_t thread)
{
    uint64_t root = root_in_known_guests(reader, thread);
    if (root || clock_now() < reader->next_search)
        return root;
    reader->next_search = clock_now() + SEARCH_NANOSECONDS;
    guest_find_all(reader->memory, &reader->anchors, &reader->guests);
    return root_in_known_guests(reader, thread);
}

/* Gives a frame's `function`. */
static size_t store_record(struct guest_stack_reader *reader,
                           const struct jscope_guest_record *record, bool with_rows)
{
    char name[LONGEST_TEXT], file[LONGEST_TEXT];
    jscope_utf8_copy(name, sizeof name, jscope_guest_name(record));
    jscope_utf8_copy_end(file, sizeof file, jscope_guest_file(record));
    struct jscope_guest_record head = *record;
    head.line_count = with_rows ? record->line_count : 0;
    head.name_size = (uint32_t)strlen(name) + 1;
    head.file_size = (uint32_t)strlen(file) + 1;

    size_t place = reader->records.count, words = (jscope_guest_record_size(&head) + 7) / 8;
    vec_reserve(&reader->records, words);
    reader->records.count += words;
    reader->records.items[place + words - 1] = 0;
    char *to = mempcpy(&reader->records.items[place], &head, sizeof head);
    to = mempcpy(to, record + 1, head.line_count * sizeof(struct jitscope_guest_line));
    memcpy(mempcpy(to, name, head.name_size), file, head.file_size);
    return place + 1;
}

static struct guest_frame describe(struct guest_stack_reader *reader,
                                   const struct jscope_guest_frame *found)
{
    const struct jitscope_guest *declared = &reader->guest.declared;
    struct guest_frame frame = {.starts_run = found->starts_run, .is_compiled = found->is_compiled};
    const struct jscope_guest_record *record =
        guest_functions_get(&reader->functions, reader->memory, &reader->guest, found->function);
    if (!record)
        return frame;
    uint64_t offset = found->position - record->start;
    frame.has_begun = offset > 0 && offset < record->length;
    frame.line = jscope_guest_frame_line(declared, record, found);
    frame.is_lazy = found->is_running && declared->flags & JITSCOPE_GUEST_LAZY &&
                    !found->is_compiled && record->start && record->line_count <= MOST_LAZY_ROWS;
    uint64_t place = number_map_get(&reader->places, record->id);
    if (!place) {
        place = store_record(reader, record, frame.is_lazy);
        number_map_set(&reader->places, record->id, place);
    }
    frame.function = (uint16_t)place;
    return frame;
}

size_t guest_stack_read(struct guest_stack_reader *reader, const struct memory *memory,
                        uint64_t thread, uint64_t *words, size_t capacity)
{
    reader->memory = memory;
    uint64_t root = find_root(reader, thread);
    if (!root)
        return 0;
    reader->stack_number++;
    reader->records.count = 0;
    guest_functions_begin(&reader->functions);

    const struct jitscope_guest *declared = &reader->guest.declared;
    struct guest_stack *stack = (struct guest_stack *)words;
    *stack = (struct guest_stack){.has_interpreter = declared->interpreter != 0,
                                  .thread = thread,
                                  .position_offset =
                                      declared->position.offsets[declared->position.count]};
    struct jscope_guest_walk walk = {
        .guest = declared, .read = read_through_blocks, .context = reader};
    struct jscope_guest_frame found;
    size_t space = number_min(capacity, UINT16_MAX) - sizeof *stack / 8, record_words = 0;
    bool fits = true;
    jscope_guest_walk_begin(&walk, root);
    while (fits && jscope_guest_walk_next(&walk, &found)) {
        struct guest_frame frame = describe(reader, &found);
        fits = stack->count < WALK_MAX_FRAMES && stack->count + reader->records.count < space;
        if (fits) {
            stack->frames[stack->count++] = frame;
            record_words = reader->records.count;
        }
    }
    /* A chain that has gone astray may well end in a 0. */
    stack->whole =
        fits && !walk.is_broken && (!stack->count || stack->frames[stack->count - 1].function);
    if (record_words)
        memcpy(&stack->frames[stack->count], reader->records.items, record_words * 8);
    number_map_free(&reader->places);
    return sizeof *stack / 8 + stack->count + record_words;
}
