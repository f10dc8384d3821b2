/* The object file that llvm-cov needs beside a profile. */
#include "base/whole_file.h"
#include "sink/pgo_output.h"
#include "sink/sinks.h"

static int coverage_open(struct jscope_output *output, struct jscope_span options)
{
    struct jscope_span path = {0};
    const struct jscope_option table[] = {{"path", .text = &path}};
    int error = jscope_options_parse(options, table, 1, &output->reason);
    return error ? error : jscope_pgo_output_place(output, path, "o");
}

static int coverage_fill(void *context, struct jscope_writer *writer)
{
    struct jscope_output *output = context;
    return jscope_pgo_write_coverage(output->scope, writer, &output->reason);
}

static int coverage_flush(struct jscope_output *output, bool last)
{
    (void)last;
    int error = jscope_pgo_output_name(output);
    if (error)
        return error;
    return jscope_write_atomically(&output->scope->heap, output->path, coverage_fill, output,
                                   &output->reason);
}

static int coverage_snapshot(struct jitscope *scope, struct jscope_span options,
                             struct jscope_writer *writer, struct jscope_reason *reason)
{
    int error = jscope_options_parse(options, NULL, 0, reason);
    return error ? error : jscope_pgo_write_coverage(scope, writer, reason);
}

const struct jscope_sink jscope_sink_coverage = {
    .name = "coverage",
    .state_size = sizeof(struct jscope_pgo_output),
    .open = coverage_open,
    .flush = coverage_flush,
    .close = jscope_pgo_output_close,
    .snapshot = coverage_snapshot,
};
