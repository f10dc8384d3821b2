/* The lock is a file that is open without sharing, and that Windows deletes when it closes. */
#include "os/platform.h"
#ifdef _WIN32

#include <errno.h>
#include <windows.h>

#include "os/lock.h"
#include "os/windows_text.h"

int jscope_file_lock(struct jscope_file_lock *lock, const char *path)
{
    wchar_t wide[JSCOPE_PATH_MAX];
    int error = jscope_windows_widen(path, wide);
    if (error)
        return error;
    ULONGLONG start = GetTickCount64();
    for (unsigned denials = 0;; Sleep(5)) {
        HANDLE handle = CreateFileW(wide, GENERIC_WRITE, 0, NULL, OPEN_ALWAYS,
                                    FILE_FLAG_DELETE_ON_CLOSE | FILE_FLAG_OPEN_REPARSE_POINT, NULL);
        if (handle != INVALID_HANDLE_VALUE) {
            *lock = (struct jscope_file_lock){(intptr_t)handle, path};
            return 0;
        }
        /* Access is also denied for a moment while the last holder's file is being deleted. */
        DWORD cause = GetLastError();
        denials = cause == ERROR_ACCESS_DENIED ? denials + 1 : 0;
        if (denials > 100)
            return -EACCES;
        if (denials == 0 && cause != ERROR_SHARING_VIOLATION)
            return cause == ERROR_PATH_NOT_FOUND ? -ENOENT : -EIO;
        if (GetTickCount64() - start > JSCOPE_LOCK_PATIENCE * 1000u)
            return -ETIMEDOUT;
    }
}

void jscope_file_unlock(struct jscope_file_lock *lock)
{
    CloseHandle((HANDLE)lock->handle);
}

#endif
