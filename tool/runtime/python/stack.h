/* Reads a thread's Python stack. The result holds the names and lines themselves, so it stays true
 * when the code is freed or the process ends, and may be handed to another thread. */
#ifndef TOOL_RUNTIME_PYTHON_STACK_H
#define TOOL_RUNTIME_PYTHON_STACK_H

#include "linux/memory.h"
#include "runtime/python/layout.h"

enum {
    PYTHON_MAX_FRAMES = 1024
};

struct python_frame {
    uint64_t edge;       /* of its run (see layout.h); 0 before 3.11, or if it was not reached */
    uint32_t texts;      /* from the stack's start to its name and then its file; 0 if unknown */
    uint32_t first_line; /* of its function */
    uint32_t line;       /* 0 if unknown */
    bool ends_run;
};

/* The texts follow the frames. */
struct python_stack {
    uint32_t count;
    bool whole;
    /* The evaluator holds a pointer into these while it is in the innermost function, and at that
     * function's present instruction. */
    struct python_span function, instruction;
    struct python_frame frames[]; /* innermost first */
};

/* A thread has one state for each interpreter that it has entered. */
struct python_thread {
    uint64_t state, id;
};

struct python_stack_reader;

struct python_stack_reader *python_stack_reader_new(const struct python_layout *layout);
void python_stack_reader_free(struct python_stack_reader *reader);

/* Reads the stack of the thread whose pthread_t is `id` into `capacity` bytes, and gives how many
 * it used. Frames that do not fit are cut. */
size_t python_stack_read(struct python_stack_reader *reader, const struct memory *memory,
                         uint64_t id, struct python_stack *stack, size_t capacity);

/* The threads as last seen, or with `afresh` as they are now. Lasts until the next call. */
const struct python_thread *python_stack_threads(struct python_stack_reader *reader,
                                                 const struct memory *memory, bool afresh,
                                                 size_t *count);

#endif
