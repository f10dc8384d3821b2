#include "base/env.h"

#include <stdlib.h>
#include <string.h>

#include "os/path.h"

const char *jscope_getenv(const struct jscope_env *env, const char *name)
{
    const char *value = NULL;
    if (env->getenv)
        value = env->getenv(env->context, name);
    else
        value = getenv(name);
    return value && *value && !jscope_os_is_privileged() ? value : NULL;
}

char *jscope_path_new(const struct jscope_heap *heap, const char *path)
{
    char folder[JSCOPE_PATH_MAX];
    jscope_os_path_prefix(path, folder); /* failing that, it stays relative */
    size_t prefix = strlen(folder), size = strlen(path) + 1;
    char *whole = jscope_alloc(heap, prefix + size);
    if (whole) {
        memcpy(whole, folder, prefix + 1);
        memcpy(whole + prefix, path, size);
    }
    return whole;
}
