/* The reader of CPython, on an image of a process's memory.
 *
 * The input is that memory, at IMAGE_START. It begins with a `struct header`; _PyRuntime follows,
 * and its last STACK_BYTES also serve as the sample's copy of the stack. */
#include <stdlib.h>

#include "runtime/python/late.h"
#include "runtime/python/merge.h"

enum {
    IMAGE_START = 0x1000,
    PAGE_BYTES = 4096,
    STACK_BYTES = 256,
    CODE_TYPE = 0xc0de,
    THREAD = 0x7d,
    /* Where the code of the machine frames is. */
    EVALUATOR = 0x100,
    TEXT_END = 0x300,
    ANONYMOUS = 0x400
};

enum flag {
    WHOLE = 1,
    REMEMBER = 2
};

struct header {
    uint8_t minor, flags;
    uint16_t capacity; /* of a stack, in bytes */
    uint16_t changed;  /* a byte that differs at the second stop */
    struct {
        uint16_t address, size;
    } frames[6];
    uint16_t unused;
};

struct image {
    uint8_t *bytes;
    size_t size; /* whole pages */
};

static bool read_image(const struct memory *memory, uint64_t address, void *bytes, size_t size)
{
    const struct image *image = memory->context;
    uint64_t offset = address - IMAGE_START;
    if (offset > image->size || size > image->size - offset)
        return false;
    memcpy(bytes, image->bytes + offset, size);
    return true;
}

static enum walk_owner owner_of(const struct walk *walk, uint64_t address)
{
    (void)walk;
    return address < ANONYMOUS ? WALK_FILE : WALK_ANONYMOUS;
}

static void fill_walk(struct walk *walk, const struct header *header,
                      struct python_evaluator *evaluator, const struct memory *memory)
{
    uint64_t sp = walk->stack_start;
    memcpy(walk->registers, walk->stack, sizeof walk->registers);
    walk->count = 0;
    walk->whole = header->flags & WHOLE;
    for (size_t i = 0; i < COUNT_OF(header->frames) && header->frames[i].size; i++) {
        walk->registers[WALK_PC] = header->frames[i].address + (i > 0U);
        walk->registers[WALK_SP] = sp;
        walk->interrupted = i == 0;
        if (python_evaluator_step(evaluator, memory, walk) == STEP_NOT_MINE)
            walk_push(walk, header->frames[i].address);
        sp += header->frames[i].size;
    }
}

static void take_samples(const struct python_layout *layout, const struct header *header,
                         struct image *image, struct walk *walk)
{
    const struct memory memory = {read_image, 1, image};
    struct python_evaluator evaluator = {.minor = layout->minor, .text = {0, TEXT_END}};
    *vec_push(&evaluator.parts) = (struct python_span){EVALUATOR, EVALUATOR};
    struct python_stack_reader *reader = python_stack_reader_new(layout);
    struct python_late *late = python_late_new(layout);
    struct code_log *log = code_log_new(&memory, NULL, NULL);
    size_t capacity = 2 * sizeof(struct python_stack) + header->capacity;
    struct python_stack *stack = xmalloc(capacity);

    for (int stop = 0; stop < 2; stop++) {
        /* As in the recorder, only the bytes that were used reach the merge. */
        size_t used = python_stack_read(reader, &memory, THREAD, stack, capacity);
        struct python_stack *sent = memcpy(xmalloc(used), stack, used);
        fill_walk(walk, header, &evaluator, &memory);
        python_merge(&evaluator, log, sent, true, walk);
        if (header->flags & REMEMBER)
            python_late_remember(late, walk->tid, sent, used);
        free(sent);
        image->bytes[header->changed % image->size]++;
    }
    fill_walk(walk, header, &evaluator, &memory);
    const struct python_stack *found = python_late_find(late, &evaluator, &memory, walk);
    if (found)
        python_merge(&evaluator, log, found, false, walk);
    else
        python_merge_unknown(&evaluator, log, walk);

    free(stack);
    code_log_free(log);
    python_late_free(late);
    python_stack_reader_free(reader);
    python_evaluator_free(&evaluator);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct walk walk = {.owner = owner_of, .stack_size = STACK_BYTES};
    struct header header;
    uint64_t table[PYTHON_TABLE_WORDS];
    if (size < sizeof header + sizeof table)
        return 0;
    memcpy(&header, data, sizeof header);
    memcpy(table, data + sizeof header, sizeof table);
    struct python_layout layout = {.runtime = IMAGE_START + sizeof header, .code_type = CODE_TYPE};
    if (!python_layout_init(&layout, header.minor, table))
        return 0;

    struct image image = {.size = (size + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES};
    image.bytes = memcpy(xcalloc(1, image.size), data, size);
    walk.stack = data + size - STACK_BYTES;
    walk.stack_start = IMAGE_START + size - STACK_BYTES;
    take_samples(&layout, &header, &image, &walk);
    free(image.bytes);
    return 0;
}
