#include "os/platform.h"
#ifndef _WIN32

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "os/path.h"

int jscope_os_path_prefix(const char *path, char *folder)
{
    *folder = '\0';
    if (*path == '/')
        return 0;
    if (!getcwd(folder, JSCOPE_PATH_MAX - 1)) {
        *folder = '\0';
        return -errno;
    }
    size_t length = strlen(folder);
    if (folder[length - 1] != '/')
        memcpy(folder + length, "/", 2);
    return 0;
}

#endif
