/* Turns an address into frames of the profile, with their symbols, functions and tiers. */
#ifndef TOOL_RESOLVE_FRAMES_H
#define TOOL_RESOLVE_FRAMES_H

#include "resolve/locator.h"

enum cpu_mode {
    MODE_USER,
    MODE_KERNEL,
    MODE_GUEST
};

/* An address of a process, and the frames that it was last resolved to, outermost first. */
struct resolved_address {
    uint64_t address;
    uint32_t process;
    uint32_t first_frame;
    uint16_t frame_count;
    uint8_t mode;  /* an enum cpu_mode */
    uint8_t cause; /* an enum cause */
    struct validity validity;
};

struct frame_resolver;

/* Keeps the pointers. */
struct frame_resolver *frame_resolver_new(struct profile *profile, struct locator *locator,
                                          const struct recording_options *options);
void frame_resolver_free(struct frame_resolver *frames);

/* The result lasts until the next call. */
const struct resolved_address *frame_resolver_find(struct frame_resolver *frames, uint32_t process,
                                                   enum cpu_mode mode, uint64_t address,
                                                   uint64_t time);

/* The stack of one frame, "[stack cut]", from which stacks that are not whole begin. */
uint32_t frame_resolver_cut_stack(struct frame_resolver *frames, uint32_t process);

/* Names the kernel's frames that were put off, once it is known which processes were read. */
void frame_resolver_finish(struct frame_resolver *frames);

/* Drops all that points into code tables. Call it before their map lines change. */
void frame_resolver_forget_code(struct frame_resolver *frames);

#endif
