/* node, and its engine V8. */
#include "runtime/node/logs.h"
#include "runtime/node/name_style.h"
#include "runtime/node/reader.h"
#include "runtime/runtime.h"

const struct runtime node_runtime = {
    .name = "node",
    .names = &node_names,
    .files = {"node", "nodejs", "libnode.so*"},
    .settings =
        {
            {"NODE_OPTIONS", "--perf-prof", .merge = RUNTIME_OPTIONS},
            /* V8 buffers its dump and loses the end to a signal. The map is not buffered. */
            {"NODE_OPTIONS", "--perf-basic-prof", .merge = RUNTIME_OPTIONS},
            {"NODE_OPTIONS", "--interpreted-frames-native-stack", .merge = RUNTIME_OPTIONS,
             .unless = "--jitless",
             .proof = {"node", "../include/node/node_version.h", "define NODE_MAJOR_VERSION ", 14}},
            {"NODE_OPTIONS", "--perf-prof-unwinding-info", .merge = RUNTIME_OPTIONS,
             .when = RUNTIME_WITH_DWARF},
        },
    .reader = &node_reader,
    .obstacle = v8_log_obstacle,
    .cleanup = &v8_cleanup,
    .unnamed_remedy = "start node with --perf-prof --perf-basic-prof, or under `jitscope "
                      "record`, which sets both",
    .stack_remedy = "start node with --interpreted-frames-native-stack, and for DWARF stacks "
                    "with --perf-prof-unwinding-info",
};
