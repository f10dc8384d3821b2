/* The lock of a scope, and how it gets along with fork.
 *
 * A child must not inherit a scope that a thread was in the middle of changing. Holding every lock
 * across fork would ensure that, but can deadlock: a fork handler of the host's may run after ours,
 * and wait for a lock that a reporting thread holds. So our handler only waits until no call is
 * under way, and then pauses new ones. A paused call goes ahead after all when the forking thread
 * seems to be stuck. If fork then catches that call half done, the child refuses every call. */
#include "core/lock.h"

#include <errno.h>

enum lock_state {
    LOCK_NORMAL,
    LOCK_PAUSED,
    LOCK_REFUSED
};

static atomic_int lock_state;
static atomic_bool lock_refusal_is_logged;

/* While calls are paused. */
static struct {
    _Atomic uintptr_t thread;
    _Atomic uint32_t tid, pid;
    _Alignas(8) _Atomic uint64_t since;
    void (*_Atomic in_child)(void);
} lock_fork;

void jscope_calls_pause(void (*in_child)(void))
{
    lock_fork.thread = jscope_os_thread();
    lock_fork.tid = jscope_os_tid();
    lock_fork.pid = jscope_os_pid();
    lock_fork.since = jscope_os_now();
    lock_fork.in_child = in_child;
    lock_state = LOCK_PAUSED;
}

bool jscope_calls_are_paused(void)
{
    return lock_state == LOCK_PAUSED;
}

void jscope_calls_resume(void)
{
    lock_state = LOCK_NORMAL;
}

void jscope_calls_refuse(void)
{
    lock_state = LOCK_REFUSED;
}

bool jscope_calls_are_refused(void)
{
    return lock_state == LOCK_REFUSED;
}

/* A thread that is inside the system call is busy, but so is one that waits for a spin lock. */
static bool lock_fork_is_stuck(void)
{
    static const uint64_t milliseconds[] = {
        [JSCOPE_THREAD_ASLEEP] = 2, [JSCOPE_THREAD_UNKNOWN] = 200, [JSCOPE_THREAD_BUSY] = 5000};
    uint64_t since = lock_fork.since, waited = (jscope_os_now() - since) / 1000000;
    return waited >= milliseconds[JSCOPE_THREAD_ASLEEP] &&
           waited >= milliseconds[jscope_os_thread_state(lock_fork.tid)];
}

/* In a new child, a fork handler of the host's may call us before our own handler has run. */
static void lock_notice_child(void)
{
    if (jscope_calls_are_paused() && lock_fork.pid != jscope_os_pid())
        lock_fork.in_child();
}

JSCOPE_RARE int jscope_lock_mutex(struct jscope_mutex *mutex)
{
    lock_notice_child();
    while (!jscope_calls_are_refused()) {
        jscope_mutex_lock(mutex);
        if (!jscope_calls_are_paused() || lock_fork.thread == jscope_os_thread() ||
            lock_fork_is_stuck())
            return 0;
        jscope_mutex_unlock(mutex);
        jscope_os_nap();
    }
    return -ENOTRECOVERABLE;
}

static JSCOPE_RARE int lock_wait(struct jscope_lock *lock)
{
    int saved = errno;
    lock_notice_child(); /* first, since it resets `waiters` */
    lock->waiters++;
    int error = jscope_lock_mutex(&lock->mutex);
    lock->waiters--;
    if (error && !atomic_exchange(&lock_refusal_is_logged, true))
        jscope_log(lock->log, error,
                   "nothing is reported in this child, since fork caught a thread in the middle of "
                   "a call; do not let a fork handler wait for long, or take a lock that a hook "
                   "takes");
    errno = saved;
    return error;
}

static inline void lock_own(struct jscope_lock *lock, uintptr_t self)
{
    atomic_store_explicit(&lock->owner, self, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst); /* a child that sees a change also sees the owner */
    lock->saved_errno = errno;
}

int jscope_lock_quickly(struct jscope_lock *lock)
{
    uintptr_t self = jscope_os_thread();
    if (atomic_load_explicit(&lock->owner, memory_order_relaxed) == self &&
        !jscope_calls_are_refused())
        return -EDEADLK;
    bool is_taken = jscope_mutex_try(&lock->mutex);
    if (!is_taken || atomic_load_explicit(&lock_state, memory_order_relaxed) != LOCK_NORMAL) {
        if (is_taken)
            jscope_mutex_unlock(&lock->mutex);
        int error = lock_wait(lock);
        if (error)
            return error;
    }
    lock_own(lock, self);
    return 0;
}

void jscope_lock_defer_cancel(struct jscope_lock *lock)
{
    if (!lock->defers_cancel)
        lock->saved_cancel = jscope_os_no_cancel_begin();
    lock->defers_cancel = true;
}

int jscope_lock(struct jscope_lock *lock)
{
    int error = jscope_lock_quickly(lock);
    if (error == 0)
        jscope_lock_defer_cancel(lock);
    return error;
}

bool jscope_lock_try(struct jscope_lock *lock)
{
    if (!jscope_mutex_try(&lock->mutex))
        return false;
    lock_own(lock, jscope_os_thread());
    jscope_lock_defer_cancel(lock);
    return true;
}

bool jscope_lock_or_give_up(struct jscope_lock *lock)
{
    if (jscope_lock_is_held_here(lock) || !jscope_mutex_lock_or_give_up(&lock->mutex))
        return false;
    lock_own(lock, jscope_os_thread());
    jscope_lock_defer_cancel(lock);
    return true;
}

int jscope_lock_after_waiters(struct jscope_lock *lock)
{
    int error = jscope_lock(lock);
    while (error == 0 && lock->waiters > 0) {
        jscope_unlock(lock, 0);
        jscope_os_yield();
        error = jscope_lock(lock);
    }
    return error;
}

bool jscope_lock_is_held_here(struct jscope_lock *lock)
{
    return atomic_load_explicit(&lock->owner, memory_order_relaxed) == jscope_os_thread();
}

int jscope_unlock(struct jscope_lock *lock, int result)
{
    int saved = lock->saved_errno;
    if (lock->defers_cancel) {
        lock->defers_cancel = false;
        jscope_os_no_cancel_end(lock->saved_cancel);
    }
    atomic_signal_fence(memory_order_seq_cst);
    atomic_store_explicit(&lock->owner, 0, memory_order_relaxed);
    jscope_mutex_unlock(&lock->mutex);
    errno = saved;
    return result;
}

void jscope_lock_init(struct jscope_lock *lock, struct jscope_log *log)
{
    jscope_mutex_init(&lock->mutex);
    lock->log = log;
}

void jscope_lock_destroy(struct jscope_lock *lock)
{
    jscope_mutex_destroy(&lock->mutex);
}

bool jscope_lock_hold_for_fork(struct jscope_lock *lock)
{
    if (jscope_lock_is_held_here(lock)) /* a callback is forking */
        return true;
    return lock->held_for_fork = jscope_mutex_lock_or_give_up(&lock->mutex);
}

void jscope_lock_release_for_fork(struct jscope_lock *lock)
{
    if (!lock->held_for_fork)
        return;
    lock->held_for_fork = false;
    jscope_mutex_unlock(&lock->mutex);
}

bool jscope_lock_reset_in_child(struct jscope_lock *lock)
{
    lock->waiters = 0;
    if (lock->owner)
        return jscope_lock_is_held_here(lock);
    jscope_mutex_init(&lock->mutex); /* a paused thread may have held it for a moment */
    return true;
}
