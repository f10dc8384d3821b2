/* Unwinds one frame at a time, for a caller that gets past some frames by other means. */
#ifndef TOOL_UNWIND_CURSOR_H
#define TOOL_UNWIND_CURSOR_H

#include "unwind/rules.h"

struct unwind_frame {
    struct unwind_state state;
    bool interrupted; /* the pc is that of an instruction yet to run, and no return address */
    uint64_t address; /* to look up */
    struct unwind_place place;
};

struct unwind_cursor {
    struct unwinder *unwinder;
    unwind_locate_fn *locate;
    void *context;

    /* Set by unwind_begin. */
    const struct unwind_cpu *cpu;
    struct unwind_frame *frame; /* the one in hand */
    struct unwind_frame frames[2];
};

/* Goes to the sample's innermost frame. False if the sample has no registers that we know. */
bool unwind_begin(struct unwind_cursor *cursor, const struct unwind_sample *sample);

/* Gives the address by which to name the frame in hand, and goes to its caller. False, with the
 * reason, if there is none. */
bool unwind_next(struct unwind_cursor *cursor, uint64_t *address, enum unwind_end *end);

/* Call after setting the registers of the frame in hand to those of a caller. */
void unwind_resume(struct unwind_cursor *cursor);

#endif
