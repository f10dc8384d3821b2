/* Counts and values in LLVM's raw format. */
#include "sink/pgo_output.h"
#include "sink/sinks.h"

#define PROFRAW_DEFAULT_VERSION 10u /* the most releases of LLVM read this one */

static int profraw_open(struct jscope_output *output, struct jscope_span options)
{
    return jscope_pgo_output_open(output, options, PROFRAW_DEFAULT_VERSION);
}

static int profraw_snapshot(struct jitscope *scope, struct jscope_span options,
                            struct jscope_writer *writer, struct jscope_reason *reason)
{
    return jscope_pgo_output_snapshot(scope, options, PROFRAW_DEFAULT_VERSION, writer, reason);
}

const struct jscope_sink jscope_sink_profraw = {
    .name = "profraw",
    .state_size = sizeof(struct jscope_pgo_output),
    .open = profraw_open,
    .flush = jscope_pgo_output_flush,
    .close = jscope_pgo_output_close,
    .snapshot = profraw_snapshot,
};
