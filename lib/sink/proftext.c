/* Counts and values in LLVM's text format. */
#include "sink/pgo_output.h"
#include "sink/sinks.h"

static int proftext_open(struct jscope_output *output, struct jscope_span options)
{
    return jscope_pgo_output_open(output, options, JSCOPE_PGO_TEXT);
}

static int proftext_snapshot(struct jitscope *scope, struct jscope_span options,
                             struct jscope_writer *writer, struct jscope_reason *reason)
{
    return jscope_pgo_output_snapshot(scope, options, JSCOPE_PGO_TEXT, writer, reason);
}

const struct jscope_sink jscope_sink_proftext = {
    .name = "proftext",
    .state_size = sizeof(struct jscope_pgo_output),
    .open = proftext_open,
    .flush = jscope_pgo_output_flush,
    .close = jscope_pgo_output_close,
    .snapshot = proftext_snapshot,
};
