/* Julia. */
#include "runtime/runtime.h"

const struct runtime julia_runtime = {
    .name = "Julia",
    .files = {"julia", "libjulia*.so*"},
    .settings = {{"ENABLE_JITPROFILING", "1", .merge = RUNTIME_DEFAULT}},
    .unnamed_remedy = "set ENABLE_JITPROFILING=1, or start julia under `jitscope record`, "
                      "which sets it",
    .stack_remedy = "record with --call-graph fp if the stacks stop in Julia code, and with "
                    "--call-graph dwarf if they stop in a C library",
};
