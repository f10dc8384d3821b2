/* libdebuginfod is loaded only to download, because it brings libcurl and dozens more, which would
 * slow the start of every command. Its manual, debuginfod-client-config(7), says where the cache
 * is.
 */
#include "native/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/message.h"
#include "base/path.h"

#define LIBRARY "libdebuginfod.so.1"

static struct {
    bool tried;
    debuginfod_client *client; /* NULL if nothing can be downloaded */
    __typeof__(debuginfod_begin) *begin;
    __typeof__(debuginfod_find_debuginfo) *find_debuginfo;
    __typeof__(debuginfod_find_executable) *find_executable;
} servers;

#define FIND(library, name)                                                                        \
    (servers.name = (__typeof__(servers.name))dlsym(library, "debuginfod_" #name))

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static char *cache_folder(void)
{
    const char *chosen = variable(DEBUGINFOD_CACHE_PATH_ENV_VAR), *home = variable("HOME");
    const char *caches = variable("XDG_CACHE_HOME");
    if (chosen)
        return xstrdup(chosen);
    char *old = xformat("%s/.debuginfod_client_cache", home ? home : "");
    if (path_is_folder(old))
        return old;
    free(old);
    return caches ? xformat("%s/debuginfod_client", caches)
                  : xformat("%s/.cache/debuginfod_client", home ? home : "");
}

static void connect_once(void)
{
    if (servers.tried)
        return;
    servers.tried = true;
    if (!variable(DEBUGINFOD_URLS_ENV_VAR)) {
        message_warn("--debuginfod has no server to ask; name one in " DEBUGINFOD_URLS_ENV_VAR);
        return;
    }
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (library && FIND(library, begin) && FIND(library, find_debuginfo) &&
        FIND(library, find_executable))
        servers.client = servers.begin();
    else
        message_warn("--debuginfod needs libdebuginfod (libdebuginfod1 in Debian): %s", dlerror());
}

static char *fetch(const char *id, enum served_file kind)
{
    connect_once();
    if (!servers.client)
        return NULL;
    char *path = NULL;
    int fd = (kind == SERVED_BINARY ? servers.find_executable : servers.find_debuginfo)(
        servers.client, (const unsigned char *)id, 0, &path);
    if (fd >= 0) {
        close(fd);
        return path;
    }
    if (fd != -ENOENT) { /* each further file would wait for the same failure */
        message_warn("cannot download from debuginfod: %s; check " DEBUGINFOD_URLS_ENV_VAR,
                     strerror(-fd));
        servers.client = NULL;
    }
    return NULL;
}

char *served_file_path(const char *id, enum served_file kind, bool download)
{
    char *path = download ? fetch(id, kind) : NULL;
    if (path)
        return path;
    char *folder = cache_folder();
    path = xformat("%s/%s/%s", folder, id, kind == SERVED_BINARY ? "executable" : "debuginfo");
    free(folder);
    return path;
}
