#include <errno.h>

#include "os/os.h"
#include "sink/sinks.h"

static int table_refuse(struct jscope_output *output, struct jscope_span options)
{
    (void)options;
    return jscope_reason_set(&output->reason, -ENOTSUP, "this build of jitscope leaves it out");
}

static void table_close(struct jscope_output *output, enum jscope_ending ending)
{
    (void)output, (void)ending;
}

/* An output that is left out keeps its name, so that asking for it is not taken for a typo. */
#define TABLE_ROW(is_built, sink, text)                                                            \
    ((is_built) ? (sink)                                                                           \
                : &(const struct jscope_sink){                                                     \
                      .name = (text), .open = table_refuse, .close = table_close})

const struct jscope_sink *const jscope_sinks[] = {
    &jscope_sink_jitdump,
    &jscope_sink_perfmap,
    TABLE_ROW(JITSCOPE_WITH_GDB, &jscope_sink_gdb, "gdb"),
    TABLE_ROW(JITSCOPE_WITH_UNWIND,
              JSCOPE_OS_IS_WINDOWS ? &jscope_sink_unwind_windows : &jscope_sink_unwind, "unwind"),
    TABLE_ROW(JITSCOPE_WITH_ETW, &jscope_sink_etw, "etw"),
    TABLE_ROW(JITSCOPE_WITH_VTUNE, &jscope_sink_vtune, "vtune"),
    TABLE_ROW(JITSCOPE_WITH_PGO, &jscope_sink_profraw, "profraw"),
    TABLE_ROW(JITSCOPE_WITH_PGO, &jscope_sink_proftext, "proftext"),
    TABLE_ROW(JITSCOPE_WITH_PGO, &jscope_sink_coverage, "coverage"),
    NULL,
};
