/* Programs that use LLVM's JITs. */
#include "runtime/runtime.h"

const struct runtime llvm_runtime = {
    .name = "LLVM",
    .files = {"lli", "lli-[0-9]*", "libLLVM*.so*"},
    /* The listener would otherwise leave folders in ~/.debug/jit. */
    .settings = {{"JITDUMPDIR", "{scratch}", .merge = RUNTIME_DEFAULT}},
    .unnamed_remedy = "have the program register LLVM's PerfJITEventListener (lli does with "
                      "-jit-kind=mcjit; PostgreSQL with jit_profiling_support=on)",
    .stack_remedy = "give the generated functions the attribute \"frame-pointer\"=\"all\"",
};
