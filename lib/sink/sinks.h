/* Every output. A new one is a file in this folder, a line here and a row in table.c. */
#ifndef JSCOPE_SINK_SINKS_H
#define JSCOPE_SINK_SINKS_H

#include "core/sink.h"

extern const struct jscope_sink jscope_sink_jitdump;
extern const struct jscope_sink jscope_sink_perfmap;
extern const struct jscope_sink jscope_sink_gdb;
extern const struct jscope_sink jscope_sink_unwind;
extern const struct jscope_sink jscope_sink_unwind_windows;
extern const struct jscope_sink jscope_sink_etw;
extern const struct jscope_sink jscope_sink_vtune;
extern const struct jscope_sink jscope_sink_profraw;
extern const struct jscope_sink jscope_sink_proftext;
extern const struct jscope_sink jscope_sink_coverage;

#endif
