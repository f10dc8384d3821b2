/* Clocks, names and memory on POSIX systems. */
#include "os/platform.h"
#ifndef _WIN32

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#if defined(__linux__)
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#elif defined(__APPLE__)
#include <mach/mach_time.h>
#endif

#include "os/os.h"

uint64_t jscope_os_now(void)
{
#ifdef __APPLE__ /* samply's clock there; CLOCK_MONOTONIC also counts sleep */
    mach_timebase_info_data_t scale;
    mach_timebase_info(&scale);
    uint64_t ticks = mach_absolute_time();
    return ticks / scale.denom * scale.numer + ticks % scale.denom * scale.numer / scale.denom;
#else
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
#endif
}

bool jscope_os_is_privileged(void)
{
#ifdef __linux__
    return getauxval(AT_SECURE) != 0;
#else
    return issetugid() != 0;
#endif
}

const char *jscope_os_temp_dir(void)
{
#ifdef __ANDROID__
    return "/data/local/tmp";
#else
    return "/tmp";
#endif
}

const char *jscope_os_map_dir(void)
{
#ifdef __ANDROID__ /* an app can write only in its own folder */
    return NULL;
#else
    return jscope_os_temp_dir();
#endif
}

void jscope_os_host_name(char *name, size_t size)
{
    if (gethostname(name, size) != 0)
        snprintf(name, size, "localhost");
    name[size - 1] = '\0';
}

void jscope_os_error_text(int error, char *text, size_t size)
{
    /* strerror_r has two signatures, and plain strerror is thread-safe in every libc of ours. */
    snprintf(text, size, "%s", strerror(-error));
}

const char *jscope_os_lacks(const char *output)
{
    return strcmp(output, "etw") == 0 ? "only Windows has it; use jitdump here" : NULL;
}

jscope_any_fn *jscope_os_find_function(void *library, const char *name)
{
    jscope_any_fn *function;
    void *symbol = dlsym(library, name);
    memcpy(&function, &symbol, sizeof symbol); /* ISO C has no cast for this */
    return function;
}

void *jscope_os_load_library(const char *path, char *cause, size_t size)
{
    /* A static program finds no dlopen this way, and so draws no warning from the linker. */
    typedef void *load_fn(const char *path, int flags);
    load_fn *load = (load_fn *)jscope_os_find_function(RTLD_DEFAULT, "dlopen");
    void *library = load ? load(path, RTLD_LAZY) : NULL;
    if (!library) {
        const char *text = dlerror();
        snprintf(cause, size, "%s", load && text ? text : "this program is linked statically");
    }
    return library;
}

/* The kernel refuses to copy from a bad address into a pipe, as process_vm_readv does. */
static bool posix_read_through_pipe(char *to, const char *from, size_t size)
{
    int ends[2];
#ifdef __linux__
    if (pipe2(ends, O_CLOEXEC) != 0)
#else
    if (pipe(ends) != 0)
#endif
        return false;
    int cancel = jscope_os_no_cancel_begin();
    while (size > 0) {
        ssize_t done = write(ends[1], from, size < 4096 ? size : 4096);
        if (done <= 0 || read(ends[0], to, (size_t)done) != done)
            break;
        to += done;
        from += done;
        size -= (size_t)done;
    }
    close(ends[0]);
    close(ends[1]);
    jscope_os_no_cancel_end(cancel);
    return size == 0;
}

static bool posix_read_memory(void *to, void *from, size_t size)
{
#ifdef __linux__
    struct iovec local = {to, size}, remote = {from, size};
    long done = syscall(SYS_process_vm_readv, (long)getpid(), &local, 1L, &remote, 1L, 0L);
    if (done >= 0 || errno == EFAULT)
        return done == (long)size;
#endif
    return posix_read_through_pipe(to, from, size); /* sandboxes and emulators lack that call */
}

bool jscope_os_read_memory(void *to, uint64_t from, size_t size)
{
    if (from == (uintptr_t)from && posix_read_memory(to, (void *)(uintptr_t)from, size))
        return true;
    memset(to, 0, size);
    return false;
}

#endif
