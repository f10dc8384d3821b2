/* Files on Windows: no link is followed, and no write leaves half a record. A file takes its access
 * rights from its folder. Nothing is mapped, since only jitdump needs that. */
#include "os/platform.h"
#ifdef _WIN32

#include <errno.h>
#include <windows.h>

#include "os/windows_text.h"

#define WINDOWS_BYTES_AT_ONCE (1u << 30)

static HANDLE windows_handle(const struct jscope_file *file)
{
    return file->is_open ? (HANDLE)file->handle : NULL;
}

static int windows_check_type(HANDLE handle, enum jscope_file_mode mode)
{
    BY_HANDLE_FILE_INFORMATION status;
    if (GetFileType(handle) != FILE_TYPE_DISK)
        return -EPERM;
    if (!GetFileInformationByHandle(handle, &status))
        return jscope_windows_error();
    bool is_link =
        (status.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) || status.nNumberOfLinks > 1;
    return is_link && mode != JSCOPE_FILE_READ ? -ELOOP : 0;
}

/* Fills `wide` and the file's `path` with the absolute path. */
static int windows_resolve(struct jscope_file *file, const char *path, wchar_t *wide)
{
    wchar_t given[JSCOPE_PATH_MAX];
    int error = jscope_windows_widen(path, given);
    if (error)
        return error;
    DWORD length = GetFullPathNameW(given, JSCOPE_PATH_MAX, wide, NULL);
    if (length == 0)
        return jscope_windows_error();
    return length < JSCOPE_PATH_MAX ? jscope_windows_narrow(wide, file->path) : -ENAMETOOLONG;
}

int jscope_file_open(struct jscope_file *file, const char *path, enum jscope_file_mode mode)
{
    const DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    wchar_t wide[JSCOPE_PATH_MAX];
    file->is_open = false;
    int error = windows_resolve(file, path, wide);
    if (error)
        return error;
    HANDLE handle;
    if (mode == JSCOPE_FILE_READ)
        handle = CreateFileW(wide, GENERIC_READ, sharing, NULL, OPEN_EXISTING, 0, NULL);
    else
        handle = CreateFileW(wide, GENERIC_READ | GENERIC_WRITE, sharing, NULL,
                             mode == JSCOPE_FILE_NEW ? CREATE_NEW : OPEN_ALWAYS,
                             FILE_FLAG_OPEN_REPARSE_POINT, NULL);
    if (handle == INVALID_HANDLE_VALUE)
        return jscope_windows_error();
    error = windows_check_type(handle, mode);
    if (error) {
        CloseHandle(handle);
        return error;
    }
    file->is_open = true;
    file->mode = mode;
    file->handle = (intptr_t)handle;
    return 0;
}

int jscope_file_close(struct jscope_file *file)
{
    HANDLE handle = windows_handle(file);
    file->is_open = false;
    return !handle || CloseHandle(handle) ? 0 : jscope_windows_error();
}

int jscope_file_size(struct jscope_file *file, uint64_t *size)
{
    LARGE_INTEGER found;
    *size = 0;
    if (!GetFileSizeEx(windows_handle(file), &found))
        return jscope_windows_error();
    *size = (uint64_t)found.QuadPart;
    return 0;
}

int jscope_file_shrink(struct jscope_file *file, uint64_t size)
{
    uint64_t old_size;
    int error = jscope_file_size(file, &old_size);
    if (error || old_size <= size)
        return error;
    HANDLE handle = windows_handle(file);
    LARGE_INTEGER end = {.QuadPart = (LONGLONG)size};
    bool done = SetFilePointerEx(handle, end, NULL, FILE_BEGIN) && SetEndOfFile(handle);
    return done ? 0 : jscope_windows_error();
}

static DWORD windows_portion(size_t size)
{
    return size < WINDOWS_BYTES_AT_ONCE ? (DWORD)size : WINDOWS_BYTES_AT_ONCE;
}

static int windows_append(HANDLE handle, struct jitscope_part part, uint64_t *written)
{
    for (size_t at = 0; at < part.size;) {
        OVERLAPPED end_of_file = {.Offset = MAXDWORD, .OffsetHigh = MAXDWORD};
        DWORD done = 0;
        if (!WriteFile(handle, (const char *)part.data + at, windows_portion(part.size - at), &done,
                       &end_of_file))
            return jscope_windows_error();
        if (done == 0)
            return -EIO;
        at += done;
        *written += done;
    }
    return 0;
}

int jscope_file_write(void *file, const struct jitscope_part *parts, size_t count)
{
    uint64_t old_size, size, written = 0;
    int error = jscope_file_size(file, &old_size);
    for (size_t i = 0; error == 0 && i < count; i++)
        error = windows_append(windows_handle(file), parts[i], &written);
    /* Takes back half a record, unless another writer has appended since. */
    if (error && written && jscope_file_size(file, &size) == 0 && size == old_size + written)
        jscope_file_shrink(file, old_size);
    return error;
}

int jscope_file_read(struct jscope_file *file, uint64_t offset, void *data, size_t size)
{
    for (size_t got = 0; got < size;) {
        uint64_t at = offset + got;
        OVERLAPPED place = {.Offset = (DWORD)at, .OffsetHigh = (DWORD)(at >> 32)};
        DWORD done = 0;
        if (!ReadFile(windows_handle(file), (char *)data + got, windows_portion(size - got), &done,
                      &place))
            return jscope_windows_error();
        if (done == 0)
            return -ENODATA;
        got += done;
    }
    return 0;
}

bool jscope_file_predates_process(struct jscope_file *file)
{
    FILETIME written, began, ended, in_kernel, in_user;
    return GetFileTime(windows_handle(file), NULL, NULL, &written) &&
           GetProcessTimes(GetCurrentProcess(), &began, &ended, &in_kernel, &in_user) &&
           CompareFileTime(&written, &began) < 0;
}

int jscope_file_map_marker(struct jscope_file *file, struct jscope_mapping *mapping)
{
    (void)file, (void)mapping;
    return -ENOTSUP;
}

void jscope_file_expect(struct jscope_file *file, uint64_t size)
{
    (void)file, (void)size;
}

int jscope_file_map_shared(struct jscope_file *file, size_t size, struct jscope_mapping *mapping)
{
    (void)file, (void)size, (void)mapping;
    return -ENOTSUP;
}

void jscope_os_unmap(struct jscope_mapping *mapping)
{
    (void)mapping;
}

int jscope_os_set_writable(const char *path, bool is_writable)
{
    (void)path, (void)is_writable;
    return -ENOTSUP;
}

int jscope_os_make_folder(const char *path)
{
    wchar_t wide[JSCOPE_PATH_MAX];
    int error = jscope_windows_widen(path, wide);
    return error || CreateDirectoryW(wide, NULL) ? error : jscope_windows_error();
}

int jscope_os_rename(const char *from, const char *to)
{
    wchar_t wide_from[JSCOPE_PATH_MAX], wide_to[JSCOPE_PATH_MAX];
    int error = jscope_windows_widen(from, wide_from);
    if (error == 0)
        error = jscope_windows_widen(to, wide_to);
    if (error == 0 && !MoveFileExW(wide_from, wide_to, MOVEFILE_REPLACE_EXISTING))
        error = jscope_windows_error();
    return error;
}

void jscope_os_remove(const char *path)
{
    wchar_t wide[JSCOPE_PATH_MAX];
    if (jscope_windows_widen(path, wide) == 0 && !DeleteFileW(wide))
        RemoveDirectoryW(wide);
}

#endif
