/* PHP's JIT, which is part of OPcache. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/message.h"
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

/* Writes an ini file, whose folder joins the search path. In that path an empty item is the usual
 * folder, but an empty path is none at all. */
static char *join_ini(const char *text, const char *theirs, const char *scratch)
{
    char *path = xformat("%s/jitscope.ini", scratch);
    FILE *file = fopen(path, "we");
    bool written = file && fprintf(file, "%s\n", text) > 0;
    if (!file || fclose(file) != 0 || !written) {
        message_warn("cannot write %s: %s; PHP's code will have no names", path,
                     message_cause(errno));
        written = false;
    }
    free(path);
    if (!written)
        return NULL;
    return theirs && !*theirs ? xstrdup(scratch) : xformat("%s:%s", theirs ? theirs : "", scratch);
}

const struct runtime php_runtime = {
    .name = "PHP",
    .names = &names,
    .files = {"php", "php[0-9]*", "php-*", "libphp*.so*", "opcache.so"},
    .adapter = "libjitscope_itt.so",
    .settings =
        {
            /* 48 writes a perf map and a jitdump in /tmp. 128 reports through Intel's JIT API,
             * which needs no /tmp, but which not every PHP is built with. */
            {"PHP_INI_SCAN_DIR", "opcache.jit_debug=176", .join = join_ini,
             .when = RUNTIME_WITH_ADAPTER},
            {"PHP_INI_SCAN_DIR", "opcache.jit_debug=48", .join = join_ini,
             .when = RUNTIME_WITHOUT_ADAPTER},
            {"INTEL_JIT_PROFILER64", "{adapter}", .when = RUNTIME_WITH_ADAPTER},
        },
    .unnamed_remedy = "start php with -d opcache.jit_debug=48, and turn its JIT on with -d "
                      "opcache.enable_cli=1 -d opcache.jit=tracing -d opcache.jit_buffer_size=64M",
    .stack_remedy = "PHP keeps its calls off the machine's stack, so a function shows without "
                    "its callers",
};
