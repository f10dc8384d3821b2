#include "os/os.h"
#include "sink/sinks.h"

const struct jscope_sink *const jscope_sinks[] = {
    &jscope_sink_jitdump,  &jscope_sink_perfmap,
    &jscope_sink_gdb,      JSCOPE_OS_IS_WINDOWS ? &jscope_sink_unwind_windows : &jscope_sink_unwind,
    &jscope_sink_etw,      &jscope_sink_vtune,
    &jscope_sink_profraw,  &jscope_sink_proftext,
    &jscope_sink_coverage, NULL,
};
