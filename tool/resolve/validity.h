/* For how long the result of resolving an address stays true, so that it can be reused. */
#ifndef TOOL_RESOLVE_VALIDITY_H
#define TOOL_RESOLVE_VALIDITY_H

#include <stdbool.h>
#include <stdint.h>

struct validity {
    uint64_t from, until; /* on the clock of the process's code */
    uint64_t generation;  /* see locator_generation */
};

static inline bool validity_holds(const struct validity *validity, uint64_t generation,
                                  uint64_t time)
{
    return validity->generation == generation && validity->from <= time && time <= validity->until;
}

static inline void validity_narrow(struct validity *validity, uint64_t from, uint64_t until)
{
    validity->from = from > validity->from ? from : validity->from;
    validity->until = until < validity->until ? until : validity->until;
}

#endif
