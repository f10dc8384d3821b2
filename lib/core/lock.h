/* The lock of a scope. While a thread holds it, its errno is saved, and it cannot be cancelled. */
#ifndef JSCOPE_CORE_LOCK_H
#define JSCOPE_CORE_LOCK_H

#include "core/log.h"
#include "os/os.h"

struct jscope_lock {
    struct jscope_mutex mutex;
    _Atomic uintptr_t owner; /* the thread that is inside a call, or 0 */
    atomic_uint waiters;
    int saved_errno;  /* the owner's */
    int saved_cancel; /* the owner's, while `defers_cancel` */
    bool defers_cancel;
    bool held_for_fork;
    struct jscope_log *log;
};

void jscope_lock_init(struct jscope_lock *lock, struct jscope_log *log);
void jscope_lock_destroy(struct jscope_lock *lock);

/* Gives -EDEADLK if this thread holds the lock already, and -ENOTRECOVERABLE while calls are
 * refused. */
int jscope_lock(struct jscope_lock *lock);

/* The same, but first lets every thread that is already waiting have its turn. */
int jscope_lock_after_waiters(struct jscope_lock *lock);

/* For adding, moving and removing code. It saves time by leaving cancellation on, so the holder
 * must call jscope_lock_defer_cancel before it runs any code that is not the library's. */
int jscope_lock_quickly(struct jscope_lock *lock);
void jscope_lock_defer_cancel(struct jscope_lock *lock); /* until the unlock */

/* These say whether they got the lock. The first never waits, and the second for about a second. */
bool jscope_lock_try(struct jscope_lock *lock);
bool jscope_lock_or_give_up(struct jscope_lock *lock);

/* Restores errno, and returns `result`. */
int jscope_unlock(struct jscope_lock *lock, int result);

bool jscope_lock_is_held_here(struct jscope_lock *lock);

/* ---- For fork; lock.c explains the plan ---- */

/* Keeps other threads out until the release. False if one has not left after about a second. */
bool jscope_lock_hold_for_fork(struct jscope_lock *lock);
void jscope_lock_release_for_fork(struct jscope_lock *lock);

/* Forgets the threads that a child does not have. False if one of them was inside a call. */
bool jscope_lock_reset_in_child(struct jscope_lock *lock);

/* Locks any mutex as jscope_lock does a scope's: it waits while calls are paused, and gives
 * -ENOTRECOVERABLE while they are refused. */
int jscope_lock_mutex(struct jscope_mutex *mutex);

/* Pauses the calls of other threads, in all scopes. `in_child` must resume or refuse them. */
void jscope_calls_pause(void (*in_child)(void));
bool jscope_calls_are_paused(void);
void jscope_calls_resume(void);

/* For good. */
void jscope_calls_refuse(void);
bool jscope_calls_are_refused(void);

#endif
