#include "os/platform.h"
#ifdef _WIN32

#include <errno.h>
#include <windows.h>

#include "os/windows_text.h"

int jscope_windows_error(void)
{
    switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
        return -ENOENT;
    case ERROR_DIRECTORY:
        return -ENOTDIR;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
        return -EEXIST;
    case ERROR_ACCESS_DENIED:
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION:
        return -EACCES;
    case ERROR_WRITE_PROTECT:
        return -EROFS;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
        return -ENOSPC;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
        return -ENOMEM;
    case ERROR_TOO_MANY_OPEN_FILES:
        return -EMFILE;
    case ERROR_INSUFFICIENT_BUFFER:
    case ERROR_FILENAME_EXCED_RANGE:
        return -ENAMETOOLONG;
    case ERROR_NO_UNICODE_TRANSLATION:
        return -EILSEQ;
    case ERROR_INVALID_NAME:
        return -EINVAL;
    case ERROR_HANDLE_EOF:
        return -ENODATA;
    default:
        return -EIO;
    }
}

int jscope_windows_widen(const char *text, wchar_t *wide)
{
    int units = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, wide, JSCOPE_PATH_MAX);
    if (units == 0 && GetLastError() == ERROR_NO_UNICODE_TRANSLATION) /* as from getenv */
        units = MultiByteToWideChar(CP_ACP, MB_ERR_INVALID_CHARS, text, -1, wide, JSCOPE_PATH_MAX);
    return units ? 0 : jscope_windows_error();
}

int jscope_windows_narrow(const wchar_t *wide, char *text)
{
    int bytes = WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, JSCOPE_PATH_MAX, NULL, NULL);
    return bytes ? 0 : jscope_windows_error();
}

#endif
