#include "runtime/python/stack.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/number.h"
#include "runtime/python/code.h"
#include "runtime/python/prefetch.h"

enum {
    MAX_INTERPRETERS = 256,
    MAX_THREADS = 8192,
    OWNER_SHIM = 3, /* and above */
    UNIT_BYTES = 2,
    INSTRUCTION_BYTES = 14 /* with its inline caches, and the start of the next */
};

struct raw_frame {
    uint64_t address, code, instruction, edge;
    uint32_t copy;
    bool ends_run;
};

struct python_stack_reader {
    struct python_layout layout;
    struct python_codes *codes;

    /* The threads of one process, as last listed. */
    pid_t pid;
    uint64_t only_interpreter; /* 0 if there were several */
    VEC(struct python_thread) threads;

    /* The stack in hand. */
    const struct memory *memory;
    struct python_prefetch *prefetch;
    VEC(struct raw_frame) frames;
    bool whole;
};

struct python_stack_reader *python_stack_reader_new(const struct python_layout *layout)
{
    struct python_stack_reader *reader = xcalloc(1, sizeof *reader);
    reader->layout = *layout;
    reader->codes = python_codes_new(layout);
    reader->prefetch = python_prefetch_new();
    return reader;
}

void python_stack_reader_free(struct python_stack_reader *reader)
{
    python_codes_free(reader->codes);
    python_prefetch_free(reader->prefetch);
    free(reader->threads.items);
    free(reader->frames.items);
    free(reader);
}

/* ---- Threads ---- */

static void list_threads(struct python_stack_reader *reader, const struct memory *memory)
{
    const struct python_layout *layout = &reader->layout;
    size_t size = python_extent(layout, THREAD_NEXT, THREAD_FRAME);
    uint64_t interpreter =
        memory_number(memory, layout->runtime + layout->at[RUNTIME_INTERPRETERS], 8);
    reader->pid = memory->pid;
    reader->threads.count = 0;
    for (int i = 0; interpreter && i < MAX_INTERPRETERS; i++) {
        reader->only_interpreter = i == 0 ? interpreter : 0;
        uint64_t state = memory_number(memory, interpreter + layout->at[INTERPRETER_THREADS], 8);
        uint8_t object[PYTHON_OBJECT_BYTES];
        while (state && reader->threads.count < MAX_THREADS &&
               memory_read(memory, state, object, size)) {
            *vec_push(&reader->threads) =
                (struct python_thread){state, python_field(layout, object, THREAD_ID, 8)};
            state = python_field(layout, object, THREAD_NEXT, 8);
        }
        interpreter = memory_number(memory, interpreter + layout->at[INTERPRETER_NEXT], 8);
    }
}

const struct python_thread *python_stack_threads(struct python_stack_reader *reader,
                                                 const struct memory *memory, bool afresh,
                                                 size_t *count)
{
    if (afresh)
        list_threads(reader, memory);
    *count = reader->threads.count;
    return reader->threads.items;
}

/* ---- Following the frames ---- */

/* From 3.11 most frames lie next to their callers, and edges near each other on the C stack. */
static bool read_near(struct python_stack_reader *reader, uint64_t address, void *bytes,
                      size_t size)
{
    return python_prefetch_read(reader->prefetch, address, bytes, size, reader->layout.minor >= 11);
}

static uint64_t cframe_field(struct python_stack_reader *reader, uint64_t cframe,
                             enum python_field field)
{
    uint64_t value = 0;
    read_near(reader, cframe + reader->layout.at[field], &value, sizeof value);
    return value;
}

/* Gives an edge to the frames from `first` on, and where the next run starts. */
static size_t end_run(struct python_stack_reader *reader, size_t first, uint64_t edge)
{
    for (size_t i = first; i < reader->frames.count; i++) {
        reader->frames.items[i].edge = edge;
        reader->frames.items[i].ends_run = i + 1 == reader->frames.count;
    }
    return reader->frames.count;
}

static struct raw_frame parse_frame(const struct python_layout *layout, uint64_t address,
                                    const uint8_t *object)
{
    return (struct raw_frame){
        .address = address,
        .code = python_field(layout, object, FRAME_CODE, 8) & ~(uint64_t)1, /* 3.14 tags it */
        .instruction = python_field(layout, object, FRAME_INSTRUCTION, layout->minor < 11 ? 4 : 8),
        .copy = layout->at[FRAME_COPY] ? (uint32_t)python_field(layout, object, FRAME_COPY, 4) : 0};
}

/* `innermost` is what a thread state's THREAD_FRAME holds. */
static void follow_frames(struct python_stack_reader *reader, uint64_t innermost)
{
    const struct python_layout *layout = &reader->layout;
    size_t size = python_extent(layout, FRAME_CALLER, FRAME_COPY), run = reader->frames.count;
    uint64_t cframe = innermost, address = innermost;
    if (layout->at[CFRAME_CALLER])
        address = cframe_field(reader, cframe, CFRAME_FRAME);
    uint8_t object[PYTHON_OBJECT_BYTES];
    for (int steps = 0; address && steps < 2 * PYTHON_MAX_FRAMES; steps++) {
        if (reader->frames.count == PYTHON_MAX_FRAMES || !read_near(reader, address, object, size))
            break;
        uint64_t edge = python_field(layout, object, FRAME_EDGE, 1);
        if (layout->minor >= 12 && edge >= OWNER_SHIM)
            run = end_run(reader, run, address);
        else
            *vec_push(&reader->frames) = parse_frame(layout, address, object);
        if (layout->minor < 11) {
            run = end_run(reader, run, 0);
        } else if (layout->minor == 11 && edge) {
            run = end_run(reader, run, cframe);
            cframe = cframe_field(reader, cframe, CFRAME_CALLER);
        }
        address = python_field(layout, object, FRAME_CALLER, 8);
    }
    end_run(reader, run, 0);
    reader->whole &= !address;
}

/* False if the state is no longer the thread's, or an interpreter has been added since the list. */
static bool follow_state(struct python_stack_reader *reader, struct python_thread thread)
{
    const struct python_layout *layout = &reader->layout;
    uint8_t object[PYTHON_OBJECT_BYTES];
    uint64_t newest = 0;
    size_t size = python_extent(layout, THREAD_NEXT, THREAD_FRAME);
    python_prefetch_read(reader->prefetch, layout->runtime + layout->at[RUNTIME_INTERPRETERS],
                         &newest, sizeof newest, false);
    if (!python_prefetch_read(reader->prefetch, thread.state, object, size, false) ||
        python_field(layout, object, THREAD_ID, 8) != thread.id)
        return false;
    follow_frames(reader, python_field(layout, object, THREAD_FRAME, 8));
    return newest == reader->only_interpreter;
}

/* Interpreters may call each other in any order, which only the edges tell. */
static void sort_runs(struct raw_frame *frames, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct raw_frame frame = frames[i];
        size_t at = i;
        for (; at > 0 && frame.edge && frames[at - 1].edge > frame.edge; at--)
            frames[at] = frames[at - 1];
        frames[at] = frame;
    }
}

/* False if the list of threads may be out of date. */
static bool follow_thread(struct python_stack_reader *reader, uint64_t id)
{
    bool current = true;
    reader->frames.count = 0;
    reader->whole = true;
    for (size_t i = 0; i < reader->threads.count && reader->whole; i++)
        if (reader->threads.items[i].id == id)
            current &= follow_state(reader, reader->threads.items[i]);
    if (!reader->only_interpreter)
        sort_runs(reader->frames.items, reader->frames.count);
    return current && reader->frames.count > 0;
}

/* ---- Naming them ---- */

/* Where the bytecodes that a frame runs start, from 3.11. */
static uint64_t bytecodes_of(const struct python_stack_reader *reader,
                             const struct raw_frame *frame, const struct python_code *code)
{
    if (!frame->copy)
        return frame->code + reader->layout.at[CODE_BYTECODES];
    /* The array starts with its length. */
    return memory_number(reader->memory, code->copies + 8 * ((uint64_t)frame->copy + 1), 8);
}

static uint32_t line_of(const struct python_stack_reader *reader, const struct raw_frame *frame,
                        struct python_code *code)
{
    int minor = reader->layout.minor;
    int64_t unit = (int32_t)frame->instruction;
    if (minor == 9 && unit > 0)
        unit /= UNIT_BYTES;
    if (minor >= 11) {
        unit = (int64_t)(frame->instruction - bytecodes_of(reader, frame, code)) / UNIT_BYTES;
        if (unit >= (int64_t)code->units)
            return 0;
    }
    if (unit == -1) /* it has not started yet */
        return code->first_line;
    return unit < 0 ? 0 : python_code_line(reader->codes, code, (uint32_t)unit);
}

/* From 3.13 a call of a class puts a frame of the interpreter's own around __init__. */
static bool is_artificial(const struct python_code *code)
{
    return code && code->first_line == 0 && strcmp(code->name, code->file) == 0;
}

/* Gives the bytes now in use, which are the same if the texts are there already or do not fit. */
static size_t put_texts(struct python_stack *stack, size_t used, size_t capacity,
                        struct python_code *code)
{
    if (code->mark || strlen(code->name) + strlen(code->file) + 2 > capacity - used)
        return used;
    code->mark = (uint32_t)used;
    char *end = stpcpy(stpcpy((char *)stack + used, code->name) + 1, code->file) + 1;
    return (size_t)(end - (char *)stack);
}

static void note_spans(const struct python_stack_reader *reader, const struct raw_frame *frame,
                       const struct python_code *code, struct python_stack *stack)
{
    if (reader->layout.minor < 11) {
        /* A function usually gets the frame object of its last call again. */
        stack->function = stack->instruction = (struct python_span){frame->address, 1};
        return;
    }
    stack->function =
        (struct python_span){bytecodes_of(reader, frame, code), UNIT_BYTES * code->units};
    stack->instruction = (struct python_span){frame->instruction, INSTRUCTION_BYTES};
}

static size_t name_frames(struct python_stack_reader *reader, struct python_stack *stack,
                          size_t capacity)
{
    const struct raw_frame *raw = reader->frames.items;
    size_t count = number_min(reader->frames.count, capacity / 2 / sizeof *stack->frames);
    uint64_t addresses[PYTHON_MAX_FRAMES] = {0};
    struct python_code *codes[PYTHON_MAX_FRAMES];
    for (size_t i = 0; i < count; i++)
        addresses[i] = raw[i].code;
    python_codes_find(reader->codes, reader->memory, addresses, count, codes);

    *stack = (struct python_stack){.whole = reader->whole && count == reader->frames.count};
    if (count && codes[0])
        note_spans(reader, &raw[0], codes[0], stack);
    size_t used = sizeof *stack + count * sizeof *stack->frames;
    for (size_t i = 0; i < count; i++) {
        if (is_artificial(codes[i]))
            continue;
        struct python_frame *frame = &stack->frames[stack->count++];
        *frame = (struct python_frame){.edge = raw[i].edge, .ends_run = raw[i].ends_run};
        if (!codes[i])
            continue;
        used = put_texts(stack, used, capacity, codes[i]);
        frame->texts = codes[i]->mark;
        frame->first_line = codes[i]->first_line;
        frame->line = line_of(reader, &raw[i], codes[i]);
    }
    return used;
}

size_t python_stack_read(struct python_stack_reader *reader, const struct memory *memory,
                         uint64_t id, struct python_stack *stack, size_t capacity)
{
    reader->memory = memory;
    python_prefetch_begin(reader->prefetch, memory, id);
    if (reader->pid != memory->pid || !reader->only_interpreter || !follow_thread(reader, id)) {
        list_threads(reader, memory);
        follow_thread(reader, id);
    }
    return name_frames(reader, stack, capacity);
}
