/* A scope's log: the only way in which the library prints anything. Logging takes no lock and
 * allocates nothing, so it also works when memory has run out. */
#ifndef JSCOPE_CORE_LOG_H
#define JSCOPE_CORE_LOG_H

#include <stdatomic.h>
#include <stdbool.h>

#include "base/env.h"
#include "os/compiler.h"

struct jscope_log {
    void (*hook)(void *context, int error, const char *message); /* the host's, or NULL */
    void *context;
    char *path; /* the file that JITSCOPE_LOG names, or NULL */
    bool to_stderr;
    atomic_uint complaints;
};

/* Set `hook` and `context` first. Without a hook, the environment says where messages go. */
int jscope_log_open(struct jscope_log *log, const struct jscope_heap *heap,
                    const struct jscope_env *env);
void jscope_log_close(struct jscope_log *log, const struct jscope_heap *heap);

/* Logs one line, with control characters escaped, and returns `error`. */
int jscope_log(struct jscope_log *log, int error, const char *format, ...) JSCOPE_PRINTF(3, 4);

/* The same for a mistake that the host may repeat without end: only the first few are logged. */
int jscope_complain(struct jscope_log *log, int error, const char *format, ...) JSCOPE_PRINTF(3, 4);

#endif
