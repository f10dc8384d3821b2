/* Taking the lock of a scope. While a thread holds it, its errno is saved, and it cannot be
 * cancelled. */
#ifndef JSCOPE_CORE_LOCK_H
#define JSCOPE_CORE_LOCK_H

#include "core/scope.h"

/* Gives -EDEADLK if this thread holds the lock already, and -ENOTRECOVERABLE while calls are
 * refused. */
int jscope_lock(struct jitscope *scope);

/* The same for adding, moving and removing code, which defer cancellation only where they must. */
int jscope_lock_quickly(struct jitscope *scope);
void jscope_lock_defer_cancel(struct jitscope *scope); /* until the unlock */

/* For a caller that has taken the scope's mutex in its own way. */
void jscope_lock_adopt(struct jitscope *scope);

/* Restores errno, and returns `result`. */
int jscope_unlock(struct jitscope *scope, int result);

bool jscope_lock_is_held_here(const struct jitscope *scope);

/* ---- For fork ---- */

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
