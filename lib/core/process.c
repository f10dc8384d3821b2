#include "core/process.h"

#include "core/output.h"
#include "core/pgo_hooks.h"

/* Each try waits for about a second. The holder of a scope's lock may never let go: its hook may
 * need a lock that an earlier fork handler has taken. */
#define PROCESS_FORK_TRIES 5

static struct jitscope *process_scopes;
static bool process_exited;
static struct jscope_live_root process_root = {JSCOPE_LIVE_MAGIC, JSCOPE_LIVE_VERSION, 0};

static struct jscope_mutex *process_mutex(void)
{
    return jscope_os_global(JSCOPE_GLOBAL_SCOPES);
}

static void process_release_all(void)
{
    for (struct jitscope *scope = process_scopes; scope; scope = scope->next)
        jscope_lock_release_for_fork(&scope->lock);
    jscope_mutex_unlock(process_mutex());
}

static bool process_hold_all(void)
{
    jscope_mutex_lock(process_mutex());
    for (struct jitscope *scope = process_scopes; scope; scope = scope->next)
        if (!jscope_lock_hold_for_fork(&scope->lock))
            return false;
    return true;
}

/* Only the thread that forked exists here, so what the others held or counted is reset. */
static JSCOPE_RARE void process_in_child(void)
{
    if (!jscope_calls_are_paused())
        return;
    jscope_os_new_generation();
    for (struct jitscope *scope = process_scopes; scope; scope = scope->next) {
        if (!jscope_lock_reset_in_child(&scope->lock)) {
            jscope_calls_refuse();
            return;
        }
    }
    for (struct jitscope *scope = process_scopes; scope; scope = scope->next) {
        jscope_grace_forget_readers(&scope->registry.grace);
        if (scope->pgo)
            scope->pgo_hooks->forked(scope);
    }
    jscope_mutex_init(process_mutex());
    jscope_calls_resume();
    jscope_mutex_unlock(jscope_os_global(JSCOPE_GLOBAL_FORK));
}

/* Waits until no call is under way, and pauses new ones; core/lock.c says why. */
static JSCOPE_RARE void process_before_fork(void)
{
    if (jscope_calls_are_refused())
        return;
    jscope_mutex_lock(jscope_os_global(JSCOPE_GLOBAL_FORK));
    /* One scope's callback may be waiting for a lock that we took, so back off and try again. */
    for (int tries = 1; !process_hold_all() && tries < PROCESS_FORK_TRIES; tries++) {
        process_release_all();
        jscope_mutex_unlock(jscope_os_global(JSCOPE_GLOBAL_FORK));
        jscope_os_nap();
        jscope_mutex_lock(jscope_os_global(JSCOPE_GLOBAL_FORK));
    }
    jscope_calls_pause(process_in_child);
    process_release_all();
}

static void process_in_parent(void)
{
    if (!jscope_calls_are_paused())
        return;
    jscope_calls_resume();
    jscope_mutex_unlock(jscope_os_global(JSCOPE_GLOBAL_FORK));
}

/* Other threads may go on reporting, so nothing is freed. A thread that was stopped in the middle
 * of a report must not hang the exit. */
static JSCOPE_RARE void process_at_exit(void)
{
    if (jscope_calls_are_refused() || !jscope_mutex_lock_or_give_up(process_mutex()))
        return;
    process_exited = true;
    for (struct jitscope *scope = process_scopes; scope; scope = scope->next) {
        if (!jscope_lock_or_give_up(&scope->lock))
            continue;
        scope->exited = true;
        jscope_unlock(&scope->lock, jscope_outputs_flush(scope, true));
    }
    jscope_mutex_unlock(process_mutex());
}

int jscope_process_join(struct jitscope *scope)
{
    static const struct jscope_process_hooks hooks = {process_before_fork, process_in_parent,
                                                      process_in_child, process_at_exit};
    jscope_os_hook_process(&hooks);
    scope->generation = jscope_os_generation();
    int error = jscope_lock_mutex(process_mutex());
    if (error)
        return error;
    scope->exited = process_exited;
    scope->next = process_scopes;
    process_scopes = scope;
    jscope_word_set(&scope->live.next_scope, jscope_word_get(&process_root.first_scope));
    jscope_word_set(&scope->live.magic, JSCOPE_LIVE_MAGIC);
    jscope_word_set(&process_root.first_scope, (uintptr_t)&scope->live);
    jscope_os_publish(&process_root);
    jscope_mutex_unlock(process_mutex());
    return 0;
}

JSCOPE_RARE void jscope_process_leave(struct jitscope *scope)
{
    struct jitscope **link = &process_scopes;
    jscope_word *live_link = &process_root.first_scope;
    jscope_lock_mutex(process_mutex());
    for (; *link != scope; link = &(*link)->next)
        live_link = &(*link)->live.next_scope;
    *link = scope->next;
    jscope_word_set(live_link, jscope_word_get(&scope->live.next_scope));
    jscope_word_set(&scope->live.magic, 0);
    jscope_mutex_unlock(process_mutex());
}
