/* Clocks, names, memory and libraries on Windows. */
#include "os/platform.h"
#ifdef _WIN32

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <windows.h>

#include "os/windows_text.h"

uint64_t jscope_os_now(void)
{
    const uint64_t second = 1000000000;
    LARGE_INTEGER counter, frequency;
    QueryPerformanceCounter(&counter);
    QueryPerformanceFrequency(&frequency);
    uint64_t ticks = (uint64_t)counter.QuadPart, rate = (uint64_t)frequency.QuadPart;
    return ticks / rate * second + ticks % rate * second / rate;
}

bool jscope_os_is_privileged(void)
{
    return false;
}

static BOOL CALLBACK windows_find_temp_dir(INIT_ONCE *once, void *folder, void **unused)
{
    wchar_t wide[MAX_PATH + 1];
    DWORD length = GetTempPathW(MAX_PATH + 1, wide);
    (void)once, (void)unused;
    if (length == 0 || length > MAX_PATH)
        return FALSE;
    wide[length - 1] = L'\0'; /* a backslash */
    return jscope_windows_narrow(wide, folder) == 0;
}

const char *jscope_os_temp_dir(void)
{
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    static char folder[JSCOPE_PATH_MAX];
    return InitOnceExecuteOnce(&once, windows_find_temp_dir, folder, NULL) ? folder : ".";
}

const char *jscope_os_map_dir(void)
{
    return NULL;
}

void jscope_os_host_name(char *name, size_t size)
{
    DWORD length = (DWORD)size;
    if (!GetComputerNameExA(ComputerNameDnsHostname, name, &length))
        snprintf(name, size, "localhost");
}

void jscope_os_error_text(int error, char *text, size_t size)
{
    /* Windows's C library has no words for the errors that came from POSIX. */
    const char *words = error == -ENOTSUP     ? "Operation not supported"
                        : error == -ETIMEDOUT ? "Timed out"
                        : error == -ENODATA   ? "No data available"
                        : error == -EBADMSG   ? "Bad message"
                                              : strerror(-error);
    snprintf(text, size, "%s", words);
}

bool jscope_os_read_memory(void *to, uint64_t from, size_t size)
{
    if (from == (uintptr_t)from &&
        ReadProcessMemory(GetCurrentProcess(), (void *)(uintptr_t)from, to, size, NULL))
        return true;
    memset(to, 0, size);
    return false;
}

void jscope_os_write_stderr(const char *text, size_t size)
{
    DWORD written;
    WriteFile(GetStdHandle(STD_ERROR_HANDLE), text, (DWORD)size, &written, NULL);
}

const char *jscope_os_lacks(const char *output)
{
    bool is_for_perf = strcmp(output, "jitdump") == 0 || strcmp(output, "perfmap") == 0;
    return is_for_perf ? "no profiler on Windows reads it; use etw" : NULL;
}

/* Only by an absolute path, since a search would include the working folder. */
void *jscope_os_load_library(const char *path, char *cause, size_t size)
{
    wchar_t wide[JSCOPE_PATH_MAX];
    bool has_drive = path[0] && path[1] == ':' && (path[2] == '\\' || path[2] == '/');
    if ((!has_drive && strncmp(path, "\\\\", 2) != 0) || jscope_windows_widen(path, wide) != 0) {
        snprintf(cause, size, "it is not an absolute path");
        return NULL;
    }
    HMODULE library = LoadLibraryExW(wide, NULL, LOAD_WITH_ALTERED_SEARCH_PATH);
    if (!library)
        snprintf(cause, size, "Windows error %lu", GetLastError());
    return library;
}

jscope_any_fn *jscope_os_find_function(void *library, const char *name)
{
    return (jscope_any_fn *)GetProcAddress(library, name);
}

#endif
