#include "runtime/runtime.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/path.h"
#include "jitfiles/offline.h"
#include "runtime/reader.h"

extern const struct runtime node_runtime, jvm_runtime, dotnet_runtime, erlang_runtime,
    julia_runtime, luajit_runtime, php_runtime, python_runtime, onednn_runtime, llvm_runtime,
    library_runtime, deno_runtime, bun_runtime, ruby_runtime, pypy_runtime;

const struct runtime *const runtimes[] = {
    &node_runtime, &deno_runtime,   &bun_runtime,    &ruby_runtime,  &pypy_runtime,
    &jvm_runtime,  &dotnet_runtime, &erlang_runtime, &julia_runtime, &luajit_runtime,
    &php_runtime,  &python_runtime, &onednn_runtime, &llvm_runtime,  &library_runtime,
};

const size_t runtime_count = COUNT_OF(runtimes);

static bool has_file(const struct runtime *runtime, const char *name)
{
    for (size_t i = 0; i < RUNTIME_MAX_FILES && runtime->files[i]; i++)
        if (fnmatch(runtime->files[i], name, 0) == 0)
            return true;
    return false;
}

const struct runtime *runtime_recognise(const char *path)
{
    const char *base = path_base_name(path), *gone = strstr(base, " (deleted)"); /* by an upgrade */
    char *name = xstrndup(base, gone ? (size_t)(gone - base) : strlen(base));
    const struct runtime *found = NULL;
    for (size_t i = 0; i < runtime_count && !found; i++)
        found = has_file(runtimes[i], name) ? runtimes[i] : NULL;
    free(name);
    return found;
}

bool runtime_is_read(const struct runtime *runtime)
{
    return runtime && runtime->reader && !runtime->reader->names_only;
}

const struct runtime *runtime_prefer(const struct runtime *one, const struct runtime *other)
{
    for (size_t i = 0; i < runtime_count; i++)
        if (runtimes[i] == one || runtimes[i] == other)
            return runtimes[i];
    return NULL;
}

const struct runtime *runtime_library(void)
{
    return &library_runtime;
}

const struct offline_format *runtime_image_format(const char *path)
{
    for (size_t i = 0; i < runtime_count; i++)
        if (runtimes[i]->images && runtimes[i]->images->is_image(path))
            return runtimes[i]->images;
    return NULL;
}
