/* Events for a collector of Intel's JIT profiling API, such as VTune's. They are declared in
 * jitprofiling.h of intel/ittapi. */
#ifndef JSCOPE_FORMAT_ITT_H
#define JSCOPE_FORMAT_ITT_H

#include "debuginfo/call_tree.h"

/* The collector's NotifyEvent, which gives 0 if it refuses the event. */
typedef unsigned jscope_itt_notify_fn(unsigned event, void *data);

/* Start one with its two functions and the heaps of its buffers. */
struct jscope_itt {
    jscope_itt_notify_fn *notify;
    unsigned (*new_id)(void);
    struct jscope_buf lines;
    struct jscope_call_tree tree;
};

/* Sends the function under `id`, and then each run of inlined code under a new one. Gives 0,
 * -ENOMEM, or -EIO if the collector refused the function. */
int jscope_itt_load(struct jscope_itt *itt, const struct jitscope_record *record, unsigned id);
void jscope_itt_unload(struct jscope_itt *itt, const struct jitscope_record *record, unsigned id);
void jscope_itt_free(struct jscope_itt *itt);

#endif
