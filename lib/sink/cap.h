/* The size cap that the option `max` sets, for outputs that append to files. */
#ifndef JSCOPE_SINK_CAP_H
#define JSCOPE_SINK_CAP_H

#include "core/sink.h"

struct jscope_cap {
    uint64_t left; /* bytes */
    bool reached;
};

/* Starts the cap as unlimited, and gives the option that sets it. */
struct jscope_option jscope_cap_option(struct jscope_cap *cap);

/* Counts a drop, and tells the log of the first. */
void jscope_cap_refuse(struct jscope_cap *cap, struct jscope_output *output);

/* Counts a record if it fits. Once one has not, all later ones are refused too, so that the files
 * have no gaps. */
static inline bool jscope_cap_take(struct jscope_cap *cap, struct jscope_output *output,
                                   uint64_t size)
{
    if (size > cap->left) {
        jscope_cap_refuse(cap, output);
        return false;
    }
    cap->left -= size;
    return true;
}

#endif
