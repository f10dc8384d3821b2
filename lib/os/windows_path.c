#include "os/platform.h"
#ifdef _WIN32

#include <errno.h>
#include <string.h>
#include <windows.h>

#include "os/path.h"

int jscope_os_path_prefix(const char *path, char *folder)
{
    *folder = '\0';
    if (path[0] == '/' || path[0] == '\\' || (path[0] && path[1] == ':'))
        return 0;
    wchar_t wide[JSCOPE_PATH_MAX];
    DWORD length = GetCurrentDirectoryW(JSCOPE_PATH_MAX, wide);
    if (length == 0 || length >= JSCOPE_PATH_MAX ||
        !WideCharToMultiByte(CP_UTF8, 0, wide, -1, folder, JSCOPE_PATH_MAX - 1, NULL, NULL)) {
        *folder = '\0';
        return -ENAMETOOLONG;
    }
    if (wide[length - 1] != L'\\')
        memcpy(folder + strlen(folder), "\\", 2);
    return 0;
}

#endif
