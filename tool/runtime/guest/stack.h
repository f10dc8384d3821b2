/* Reads one thread's guest stack into a block that needs nothing more from the process: by the time
 * that its sample is walked, a function may have been freed. */
#ifndef TOOL_RUNTIME_GUEST_STACK_H
#define TOOL_RUNTIME_GUEST_STACK_H

#include "runtime/guest/host.h"

struct guest_frame {
    uint16_t function; /* where its record is, in words after the frames, plus one; 0 if unknown */
    bool starts_run : 1, is_compiled : 1, has_begun : 1;
    bool is_lazy : 1; /* it has no line, but its record has rows, and a register may point at one */
    uint32_t line;
};

struct guest_stack {
    uint64_t thread;
    int32_t position_offset; /* the last of the path `position` */
    uint16_t count;
    bool whole, has_interpreter;
    struct guest_frame frames[]; /* innermost first */
};

/* NULL if it is unknown. Only a lazy frame's has rows. */
static inline const struct jscope_guest_record *
guest_stack_function(const struct guest_stack *stack, size_t index)
{
    const uint64_t *words = (const void *)&stack->frames[stack->count];
    uint16_t place = stack->frames[index].function;
    return place ? (const void *)&words[place - 1] : NULL;
}

struct guest_stack_reader;

struct guest_stack_reader *guest_stack_reader_new(const live_addresses *anchors);
void guest_stack_reader_free(struct guest_stack_reader *reader);

/* `thread` is a pthread_t, or the id by which the thread knows itself. Stores a guest_stack in
 * `words` and gives their number, or 0 if the thread has no root. `capacity` is at least 16. */
size_t guest_stack_read(struct guest_stack_reader *reader, const struct memory *memory,
                        uint64_t thread, uint64_t *words, size_t capacity);

#endif
