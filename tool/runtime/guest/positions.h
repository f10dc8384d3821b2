/* The made-up addresses that stand for guest frames in a stack. */
#ifndef TOOL_RUNTIME_GUEST_POSITIONS_H
#define TOOL_RUNTIME_GUEST_POSITIONS_H

#include "base/number_map.h"
#include "format/guest.h"
#include "jitfiles/code_log.h"

enum guest_tier {
    GUEST_INTERPRETED,
    GUEST_COMPILED,
    GUEST_APPROXIMATE
};

/* Zero it, and set `log`. */
struct guest_positions {
    struct code_log *log;
    struct number_map known;
};

/* `record` may be NULL, for a function that is unknown. */
uint64_t guest_position(struct guest_positions *positions, const struct jscope_guest_record *record,
                        enum guest_tier tier, uint32_t line);

#endif
