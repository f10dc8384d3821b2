/* Locks, identities, fork and exit on POSIX systems. */
#include "os/platform.h"
#ifndef _WIN32

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/syscall.h>
#endif

#include "os/os.h"

_Static_assert(sizeof(pthread_mutex_t) <= sizeof(struct jscope_mutex), "the mutex must fit");

int jscope_os_no_cancel_begin(void)
{
    int before = 0;
#ifdef PTHREAD_CANCEL_DISABLE /* Android has no cancellation */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
#endif
    return before;
}

void jscope_os_no_cancel_end(int before)
{
#ifdef PTHREAD_CANCEL_DISABLE
    pthread_setcancelstate(before, &before);
#endif
    (void)before;
}

static void posix_sleep(long nanoseconds)
{
    int cancel = jscope_os_no_cancel_begin();
    nanosleep(&(struct timespec){.tv_nsec = nanoseconds}, NULL);
    jscope_os_no_cancel_end(cancel);
}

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
    posix_sleep(20000);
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
        posix_sleep(100000);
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
    } locks[] = {
        {PTHREAD_MUTEX_INITIALIZER}, {PTHREAD_MUTEX_INITIALIZER}, {PTHREAD_MUTEX_INITIALIZER}};
    return &locks[which].opaque;
}

void jscope_os_yield(void)
{
    sched_yield();
}

void jscope_os_nap(void)
{
    posix_sleep(1000000);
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

enum jscope_thread_state jscope_os_thread_state(uint32_t tid)
{
    char path[48], text[64] = "";
    snprintf(path, sizeof path, "/proc/self/task/%" PRIu32 "/stat", tid);
    int cancel = jscope_os_no_cancel_begin();
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool is_read = fd >= 0 && read(fd, text, sizeof text - 1) > 0;
    if (fd >= 0)
        close(fd);
    jscope_os_no_cancel_end(cancel);
    const char *name_end = is_read ? strrchr(text, ')') : NULL; /* the state comes next */
    if (!name_end)
        return JSCOPE_THREAD_UNKNOWN;
    return strncmp(name_end, ") S", 3) == 0 ? JSCOPE_THREAD_ASLEEP : JSCOPE_THREAD_BUSY;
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

void jscope_os_new_generation(void)
{
    *posix_generation = 0;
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
    pthread_atfork(posix_hooks->before_fork, posix_hooks->in_parent, posix_hooks->in_child);
    atexit(posix_hooks->at_exit);
}

void jscope_os_hook_process(const struct jscope_process_hooks *hooks)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    posix_hooks = hooks;
    pthread_once(&once, posix_hook_once);
}

#endif
