/* Hosts of our own library. */
#include "runtime/runtime.h"

const struct runtime library_runtime = {
    .name = "jitscope",
    .files = {"libjitscope.so*", "libjitscope_*.so", "jitscope.so", "jitscope-*.node"},
    .settings =
        {
            {"JITSCOPE", "jitdump", .merge = RUNTIME_OUTPUT},
            /* A dump names its IR listing by absolute path, so that must not move later.
             * Other dumps start in the default place, which a process can still write to
             * after it has changed its user or its mounts. */
            {"JITSCOPE_DIR", "{recording}", .when = RUNTIME_WITH_IR},
        },
    .unnamed_remedy = "have the JIT write a jitdump or a perf map; if it embeds jitscope, set "
                      "JITSCOPE=jitdump or start it under `jitscope record`",
    .stack_remedy = "have the JIT keep frame pointers, or have it describe its frames and "
                    "record with --call-graph dwarf",
};
