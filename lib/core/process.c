/* The scopes of this copy of the library: kept whole across fork, flushed at exit, and listed for
 * outside readers. */
#include <errno.h>

#include "core/profile.h"
#include "core/scope.h"

static struct jitscope *process_scopes;
static bool process_exited;
static struct jscope_live_root process_root = {JSCOPE_LIVE_MAGIC, JSCOPE_LIVE_VERSION, 0};

static struct jscope_mutex *process_mutex(void)
{
    return jscope_os_global(JSCOPE_GLOBAL_SCOPES);
}

static bool process_is_held_here(struct jitscope *scope)
{
    return atomic_load_explicit(&scope->owner, memory_order_relaxed) == jscope_os_thread();
}

static void process_release_all(void)
{
    for (struct jitscope *scope = process_scopes; scope; scope = scope->next) {
        if (scope->held_for_fork) {
            scope->held_for_fork = false;
            jscope_mutex_unlock(&scope->mutex);
        }
    }
    jscope_mutex_unlock(process_mutex());
}

static bool process_hold_all(void)
{
    jscope_mutex_lock(process_mutex());
    for (struct jitscope *scope = process_scopes; scope; scope = scope->next) {
        if (process_is_held_here(scope)) /* a callback is forking */
            continue;
        scope->held_for_fork = jscope_mutex_lock_or_give_up(&scope->mutex);
        if (!scope->held_for_fork)
            return false;
    }
    return true;
}

static void process_before_fork(void)
{
    /* One scope's callback may be waiting for a lock that we took, so back off and try again. */
    while (!process_hold_all()) {
        process_release_all();
        jscope_os_yield();
    }
}

static void process_in_child(void)
{
    for (struct jitscope *scope = process_scopes; scope; scope = scope->next) {
        /* The threads that these counted do not exist here. */
        scope->waiters = 0;
        scope->registry.grace.readers[0] = 0;
        scope->registry.grace.readers[1] = 0;
        if (scope->profiles)
            jscope_profiles_forked(scope);
    }
    process_release_all();
}

/* Other threads may go on reporting, so nothing is freed. A thread that was stopped in the middle
 * of a report must not hang the exit. */
static void process_at_exit(void)
{
    if (!jscope_mutex_lock_or_give_up(process_mutex()))
        return;
    process_exited = true;
    for (struct jitscope *scope = process_scopes; scope; scope = scope->next) {
        if (process_is_held_here(scope) || !jscope_mutex_lock_or_give_up(&scope->mutex))
            continue;
        atomic_store_explicit(&scope->owner, jscope_os_thread(), memory_order_relaxed);
        scope->saved_errno = errno;
        scope->exited = true;
        jscope_unlock(scope, jscope_outputs_flush(scope, true));
    }
    jscope_mutex_unlock(process_mutex());
}

void jscope_process_join(struct jitscope *scope)
{
    static const struct jscope_process_hooks hooks = {process_before_fork, process_release_all,
                                                      process_in_child, process_at_exit};
    jscope_os_hook_process(&hooks);
    scope->generation = jscope_os_generation();
    jscope_mutex_lock(process_mutex());
    scope->exited = process_exited;
    scope->next = process_scopes;
    process_scopes = scope;
    jscope_word_set(&scope->live.next_scope, jscope_word_get(&process_root.first_scope));
    jscope_word_set(&scope->live.magic, JSCOPE_LIVE_MAGIC);
    jscope_word_set(&process_root.first_scope, (uintptr_t)&scope->live);
    jscope_os_publish(&process_root);
    jscope_mutex_unlock(process_mutex());
}

void jscope_process_leave(struct jitscope *scope)
{
    struct jitscope **link = &process_scopes;
    jscope_word *live_link = &process_root.first_scope;
    jscope_mutex_lock(process_mutex());
    for (; *link != scope; link = &(*link)->next)
        live_link = &(*link)->live.next_scope;
    *link = scope->next;
    jscope_word_set(live_link, jscope_word_get(&scope->live.next_scope));
    jscope_word_set(&scope->live.magic, 0);
    jscope_mutex_unlock(process_mutex());
}
