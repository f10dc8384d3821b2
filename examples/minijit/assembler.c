#include <stdlib.h>
#include <string.h>

#include "cpu.h"

void put_bytes(struct assembler *as, const void *bytes, size_t size)
{
    as->bytes = grow(as->bytes, as->size, size, 1);
    memcpy(as->bytes + as->size, bytes, size);
    as->size += size;
}

/* From the frame address, which is the caller's stack pointer. */
static int32_t saved_distance(int index)
{
    return -24 - 8 * index;
}

struct frame begin_frame(struct assembler *as, bool has_pointer, int saved, int slots)
{
    struct frame frame = {has_pointer, saved, (16 + 8 * (saved + slots) + 15) & ~15};
    cpu_enter(as, &frame);
    for (int i = 0; i < saved; i++) {
        enum reg reg = (enum reg)(LOCAL0 + i);
        cpu_store(as, SP, frame.size + saved_distance(i), reg);
        jitscope_notes_saved(as->notes, as->size, cpu_note_number(reg), saved_distance(i));
    }
    return frame;
}

/* Restoring needs no notes, since the copies on the stack stay good until the frame goes. */
void end_frame(struct assembler *as, const struct frame *frame)
{
    for (int i = 0; i < frame->saved; i++)
        cpu_load(as, (enum reg)(LOCAL0 + i), SP, frame->size + saved_distance(i));
    cpu_leave(as, frame);
}

void free_assembler(struct assembler *as)
{
    jitscope_notes_free(as->notes);
    free(as->bytes);
}
