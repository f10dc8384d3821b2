#include "sink/sinks.h"

const struct jscope_sink jscope_sink_jitdump = {.name = "jitdump"};
