/* PHP's JIT, which is part of OPcache. */
#include "runtime/runtime.h"

const struct runtime php_runtime = {
    .name = "PHP",
    .files = {"php", "php[0-9]*", "php-*", "libphp*.so*", "opcache.so"},
    .adapter = "libjitscope_itt.so",
    .settings =
        {
            /* 128 reports through Intel's JIT API; 48 writes a perf map and a jitdump. */
            {"PHP_INI_SCAN_DIR", "opcache.jit_debug=128", .merge = RUNTIME_INI,
             .when = RUNTIME_WITH_ADAPTER},
            {"PHP_INI_SCAN_DIR", "opcache.jit_debug=48", .merge = RUNTIME_INI,
             .when = RUNTIME_WITHOUT_ADAPTER},
            {"INTEL_JIT_PROFILER64", "{adapter}", .when = RUNTIME_WITH_ADAPTER},
        },
    .unnamed_remedy = "start php with -d opcache.jit_debug=48, or under `jitscope record` and "
                      "without -n",
    .stack_remedy = "PHP keeps its calls off the machine's stack, so a function shows without "
                    "its callers",
};
