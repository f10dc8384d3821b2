/* Environment variables, and the paths that they name. */
#ifndef JSCOPE_BASE_ENV_H
#define JSCOPE_BASE_ENV_H

#include "base/heap.h"

/* The host's replacement for getenv. Zero means getenv itself. */
struct jscope_env {
    const char *(*getenv)(void *context, const char *name);
    void *context;
};

/* NULL if the variable is unset or empty, or the program is set-id. Valid until the next call. */
const char *jscope_getenv(const struct jscope_env *env, const char *name);

/* An absolute copy of a path, which chdir cannot affect, for jscope_string_free; or NULL. */
char *jscope_path_new(const struct jscope_heap *heap, const char *path);

#endif
