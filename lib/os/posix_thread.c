/* Locks, identities, fork and exit on POSIX systems. */
#include "os/platform.h"
#ifndef _WIN32

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/syscall.h>
#endif

#include "os/os.h"

_Static_assert(sizeof(pthread_mutex_t) <= sizeof(struct jscope_mutex), "the mutex must fit");

static pthread_mutex_t *posix_mutex(struct jscope_mutex *mutex)
{
    return (pthread_mutex_t *)(void *)mutex->storage;
}

void jscope_mutex_init(struct jscope_mutex *mutex)
{
    pthread_mutex_init(posix_mutex(mutex), NULL);
}

void jscope_mutex_destroy(struct jscope_mutex *mutex)
{
    pthread_mutex_destroy(posix_mutex(mutex));
}

/* Waking a blocked thread costs the holder several times what a report does. So a thread that finds
 * the lock taken first steps aside for a moment, and blocks only if the holder is slow. */
void jscope_mutex_lock(struct jscope_mutex *mutex)
{
    if (jscope_mutex_try(mutex))
        return;
    nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
    for (int tries = 0; tries < 1000; tries++)
        if (jscope_mutex_try(mutex))
            return;
    pthread_mutex_lock(posix_mutex(mutex));
}

bool jscope_mutex_try(struct jscope_mutex *mutex)
{
    return pthread_mutex_trylock(posix_mutex(mutex)) == 0;
}

void jscope_mutex_unlock(struct jscope_mutex *mutex)
{
    pthread_mutex_unlock(posix_mutex(mutex));
}

bool jscope_mutex_lock_or_give_up(struct jscope_mutex *mutex)
{
#ifdef __APPLE__ /* it has no timed lock */
    for (int tries = 0; !jscope_mutex_try(mutex); tries++) {
        if (tries == 10000)
            return false;
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    }
    return true;
#else
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    return pthread_mutex_timedlock(posix_mutex(mutex), &deadline) == 0;
#endif
}

struct jscope_mutex *jscope_os_global(enum jscope_global which)
{
    static union {
        pthread_mutex_t native;
        struct jscope_mutex opaque;
    } locks[] = {{PTHREAD_MUTEX_INITIALIZER}, {PTHREAD_MUTEX_INITIALIZER}};
    return &locks[which].opaque;
}

void jscope_os_yield(void)
{
    sched_yield();
}

void jscope_os_nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

uintptr_t jscope_os_thread(void)
{
    return (uintptr_t)pthread_self();
}

uint32_t jscope_os_pid(void)
{
    return (uint32_t)getpid();
}

static uint32_t posix_tid(void)
{
#if defined(__linux__)
    return (uint32_t)syscall(SYS_gettid);
#elif defined(__APPLE__)
    uint64_t id = 0;
    pthread_threadid_np(NULL, &id);
    return (uint32_t)id;
#else
    return jscope_os_pid();
#endif
}

uint32_t jscope_os_tid(void)
{
    static _Thread_local struct {
        uint32_t generation, tid;
    } cache;
    uint32_t generation = jscope_os_generation();
    if (cache.generation != generation) {
        cache.generation = generation;
        cache.tid = posix_tid();
    }
    return cache.tid;
}

/* The kernel zeroes this word's page in a child, which catches clone and _Fork: they run no fork
 * handlers. Where it cannot, our handler zeroes it. */
static _Atomic uint32_t posix_plain_word, posix_last_generation;
static _Atomic uint32_t *posix_generation = &posix_plain_word;
static const struct jscope_process_hooks *_Atomic posix_hooks;

uint32_t jscope_os_generation(void)
{
    uint32_t generation = atomic_load_explicit(posix_generation, memory_order_relaxed);
    if (generation == 0) {
        uint32_t fresh = ++posix_last_generation;
        if (atomic_compare_exchange_strong(posix_generation, &generation, fresh))
            generation = fresh;
    }
    return generation;
}

static void posix_in_child(void)
{
    *posix_generation = 0;
    posix_hooks->in_child();
}

static void posix_hook_once(void)
{
#ifdef MADV_WIPEONFORK
    size_t size = (size_t)sysconf(_SC_PAGESIZE);
    void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page != MAP_FAILED) {
        madvise(page, size, MADV_WIPEONFORK);
        posix_generation = page;
    }
#endif
    pthread_atfork(posix_hooks->before_fork, posix_hooks->in_parent, posix_in_child);
    atexit(posix_hooks->at_exit);
}

void jscope_os_hook_process(const struct jscope_process_hooks *hooks)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    posix_hooks = hooks;
    pthread_once(&once, posix_hook_once);
}

#endif
