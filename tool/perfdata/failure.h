/* Why the reading of a perf.data stopped early. */
#ifndef TOOL_PERFDATA_FAILURE_H
#define TOOL_PERFDATA_FAILURE_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

/* Zero is no failure. */
struct perfdata_failure {
    char reason[256]; /* the first one; empty if there is none */
    bool over_limit;  /* so even what was read before it is not used */
};

static inline bool perfdata_has_failed(const struct perfdata_failure *failure)
{
    return failure->reason[0] != '\0';
}

__attribute__((format(printf, 2, 3))) static inline void
perfdata_fail(struct perfdata_failure *failure, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!perfdata_has_failed(failure))
        vsnprintf(failure->reason, sizeof failure->reason, format, arguments);
    va_end(arguments);
}

#endif
