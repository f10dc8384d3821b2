#include "sink/cap.h"

#include <errno.h>

struct jscope_option jscope_cap_option(struct jscope_cap *cap)
{
    cap->left = UINT64_MAX;
    return (struct jscope_option){
        .key = "max", .number = &cap->left, .least = 64, .most = (uint64_t)1 << 50};
}

void jscope_cap_refuse(struct jscope_cap *cap, struct jscope_output *output)
{
    if (!cap->reached)
        jscope_log(&output->scope->log, -EFBIG,
                   "%s has reached its size cap, and later records are dropped; raise %s:max=",
                   output->path, output->sink->name);
    cap->left = 0;
    cap->reached = true;
    jscope_output_drop(output);
}
