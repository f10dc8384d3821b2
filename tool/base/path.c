#include "base/path.h"

#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"

const char *path_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_folder(const char *path)
{
    size_t length = (size_t)(path_base_name(path) - path);
    return length ? xstrndup(path, length > 1 ? length - 1 : 1) : xstrdup(".");
}

char *path_beside(const char *path, const char *name)
{
    return xformat("%.*s%s", (int)(path_base_name(path) - path), path, name);
}

bool path_is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool path_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}
