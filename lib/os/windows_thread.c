/* Locks, identities and exit on Windows, which has no fork. */
#include "os/platform.h"
#ifdef _WIN32

#include <stdatomic.h>
#include <stdlib.h>
#include <windows.h>

#include "os/os.h"

static SRWLOCK *windows_mutex(struct jscope_mutex *mutex)
{
    return (SRWLOCK *)(void *)mutex->storage;
}

void jscope_mutex_init(struct jscope_mutex *mutex)
{
    InitializeSRWLock(windows_mutex(mutex));
}

void jscope_mutex_destroy(struct jscope_mutex *mutex)
{
    (void)mutex;
}

void jscope_mutex_lock(struct jscope_mutex *mutex)
{
    AcquireSRWLockExclusive(windows_mutex(mutex));
}

bool jscope_mutex_try(struct jscope_mutex *mutex)
{
    return TryAcquireSRWLockExclusive(windows_mutex(mutex));
}

void jscope_mutex_unlock(struct jscope_mutex *mutex)
{
    ReleaseSRWLockExclusive(windows_mutex(mutex));
}

bool jscope_mutex_lock_or_give_up(struct jscope_mutex *mutex)
{
    ULONGLONG deadline = GetTickCount64() + 1000;
    while (!jscope_mutex_try(mutex)) {
        if (GetTickCount64() > deadline)
            return false;
        jscope_os_yield();
    }
    return true;
}

struct jscope_mutex *jscope_os_global(enum jscope_global which)
{
    static struct jscope_mutex locks[JSCOPE_GLOBAL_SINKS + 1]; /* SRWLOCK_INIT is zero */
    return &locks[which];
}

int jscope_os_no_cancel_begin(void)
{
    return 0;
}

void jscope_os_no_cancel_end(int before)
{
    (void)before;
}

void jscope_os_yield(void)
{
    SwitchToThread();
}

void jscope_os_nap(void)
{
    Sleep(1);
}

uintptr_t jscope_os_thread(void)
{
    return GetCurrentThreadId();
}

uint32_t jscope_os_pid(void)
{
    return GetCurrentProcessId();
}

uint32_t jscope_os_tid(void)
{
    return GetCurrentThreadId();
}

enum jscope_thread_state jscope_os_thread_state(uint32_t tid)
{
    (void)tid;
    return JSCOPE_THREAD_UNKNOWN;
}

uint32_t jscope_os_generation(void)
{
    return 1;
}

void jscope_os_new_generation(void)
{
}

void jscope_os_hook_process(const struct jscope_process_hooks *hooks)
{
    static atomic_bool is_hooked;
    if (!atomic_exchange(&is_hooked, true))
        atexit(hooks->at_exit);
}

#endif
