/* PHP's JIT, which is part of OPcache. */
#include "runtime/names.h"
#include "runtime/runtime.h"

static bool split_whole(struct name_parts *parts)
{
    return parts->function.length > 0;
}

/* PHP's tracing JIT: `NUMBER$FUNCTION$LINE`, with `-PARENT-EXIT` after a side trace's number. */
static bool split_php_trace(struct name_parts *parts)
{
    struct name_span rest = parts->function;
    const char *dollar = span_find(rest, "$");
    if (!dollar)
        return false;
    parts->function = span_between(dollar + 1, span_end(rest));
    span_take_number(&parts->function, '$', &parts->line);
    return true;
}

static const struct name_prefix prefixes[] = {
    {"JIT$$", "Stub", JITSCOPE_KIND_STUB, NULL},
    {"JIT$", "Function JIT", JITSCOPE_KIND_FUNCTION, split_whole},
    {"TRACE-", "Trace", JITSCOPE_KIND_FUNCTION, split_php_trace},
    {0},
};

static const struct name_style names = {prefixes, NULL};

const struct runtime php_runtime = {
    .name = "PHP",
    .names = &names,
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
