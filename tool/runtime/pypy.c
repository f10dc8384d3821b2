/* PyPy, which can be recognised but not named. */
#include "runtime/runtime.h"

const struct runtime pypy_runtime = {
    .name = "PyPy",
    .files = {"pypy", "pypy[0-9]*", "libpypy*.so*"},
    .unnamed_remedy = "PyPy has no switch that names its code, so jitscope cannot show its "
                      "functions; PyPy's own profiler is vmprof",
    .stack_remedy = "PyPy does not describe its frames, so its code shows without its callers",
};
