/* oneDNN, through our collector for Intel's JIT API. */
#include "runtime/runtime.h"

const struct runtime onednn_runtime = {
    .name = "oneDNN",
    .files = {"libdnnl.so*"},
    .adapter = "libjitscope_itt.so",
    .settings = {{"INTEL_JIT_PROFILER64", "{adapter}", .when = RUNTIME_WITH_ADAPTER}},
    .unnamed_remedy = "set ONEDNN_JIT_PROFILE=2",
    .stack_remedy = "oneDNN's kernels keep no frames, so a kernel shows without its callers",
};
