/* Opening, flushing and closing a scope. No other file calls this one. */
#include "core/scope.h"

#include <errno.h>

#include "base/sized.h"
#include "base/utf8.h"
#include "core/compiler_event.h"
#include "core/counter.h"
#include "core/describe.h"
#include "core/output.h"
#include "core/output_list.h"
#include "core/pgo_hooks.h"
#include "core/process.h"
#include "core/tier.h"
#include "core/wants.h"

uint32_t jitscope_version(void)
{
    return JITSCOPE_VERSION_MAJOR * 10000 + JITSCOPE_VERSION_MINOR * 100 + JITSCOPE_VERSION_PATCH;
}

static int scope_choose_dir(struct jitscope *scope, const char *hosts_choice)
{
    const char *dir = jscope_getenv(&scope->env, "JITSCOPE_DIR");
    if (!dir)
        dir = hosts_choice && *hosts_choice ? hosts_choice : jscope_getenv(&scope->env, "TMPDIR");
    if (!dir)
        dir = jscope_os_temp_dir();
    scope->dir = jscope_path_new(&scope->heap, dir);
    return scope->dir ? 0 : -ENOMEM;
}

static void scope_open_outputs(struct jitscope *scope, const char *hosts_list)
{
    /* A sink may read the environment too, which ends the life of a hook's last result. */
    const char *value = jscope_getenv(&scope->env, "JITSCOPE");
    char list[8192];
    if (value && jscope_utf8_copy(list, sizeof list, value))
        jscope_log(&scope->log, -E2BIG, "JITSCOPE is ignored: it is longer than 8191 bytes");
    else if (value)
        jscope_outputs_open(scope, list, true);
    if (hosts_list)
        jscope_outputs_open(scope, hosts_list, false);
}

static JSCOPE_RARE void scope_free(struct jitscope *scope)
{
    struct jscope_heap heap = scope->heap;
    jscope_registry_close(&scope->registry);
    if (scope->guest_free)
        scope->guest_free(scope);
    jscope_counters_free(scope);
    if (JITSCOPE_WITH_EVENTS && scope->events)
        scope->events->free(scope);
    jscope_describer_free(scope);
    if (JITSCOPE_WITH_PIECES)
        jscope_pieces_free(&scope->pieces);
    jscope_free(&heap, scope->patches, sizeof *scope->patches);
    jscope_tiers_free(scope);
    jscope_buf_free(&scope->subscribers);
    jscope_string_free(&heap, scope->dir);
    jscope_log_close(&scope->log, &heap);
    jscope_lock_destroy(&scope->lock);
    jscope_free(&heap, scope, sizeof *scope);
}

static JSCOPE_RARE int scope_new(const struct jitscope_opts *opts, struct jitscope **out)
{
    struct jscope_heap heap = {opts->alloc, opts->free, opts->alloc_context};
    struct jitscope *scope = jscope_alloc_zeroed(&heap, sizeof *scope);
    if (!scope)
        return -ENOMEM;
    jscope_lock_init(&scope->lock, &scope->log);
    scope->heap = heap;
    scope->subscribers.heap = scope->pieces.by_record.heap = &scope->heap;
    scope->kept_detail = opts->detail;
    scope->log.hook = opts->log;
    scope->log.context = opts->log_context;
    scope->env = (struct jscope_env){opts->getenv, opts->getenv_context};
    if (jscope_registry_open(&scope->registry, &scope->heap, &scope->live) != 0 ||
        jscope_log_open(&scope->log, &scope->heap, &scope->env) != 0 ||
        scope_choose_dir(scope, opts->dir) != 0) {
        scope_free(scope);
        return -ENOMEM;
    }
    if (opts->name)
        jscope_utf8_copy(scope->live.name, sizeof scope->live.name, opts->name);
    scope->live.salt = jscope_os_random();
    scope->annex.mark = jscope_live_annex_mark(scope->live.salt);
    scope->live.machine = jscope_os_elf_machine();
    jscope_word_set(&scope->live.tier_count, 1);
    int error = jscope_process_join(scope);
    if (error) {
        scope_free(scope);
        return error;
    }

    jscope_lock(&scope->lock);
    jscope_read_detail(scope);
    scope_open_outputs(scope, opts->outputs);
    jscope_update_wants(scope);
    *out = scope;
    return jscope_unlock(&scope->lock, 0);
}

int jitscope_open(const struct jitscope_opts *opts, struct jitscope **out)
{
    struct jitscope_opts ours = {0};
    if (!out)
        return -EINVAL;
    *out = NULL;
    int error = opts ? jscope_struct_read(&ours, sizeof ours, opts) : 0;
    if (error == 0 && (!ours.alloc != !ours.free || ours.detail > JITSCOPE_DETAIL_IR_OPS))
        error = -EINVAL;
    int saved = errno, cancel = jscope_os_no_cancel_begin();
    if (error == 0)
        error = scope_new(&ours, out);
    jscope_os_no_cancel_end(cancel);
    errno = saved;
    return error;
}

int jitscope_flush(struct jitscope *scope)
{
    if (!scope)
        return 0;
    int error = jscope_lock_for_output(scope);
    return error ? error : jscope_unlock(&scope->lock, jscope_outputs_flush(scope, false));
}

int jitscope_close(struct jitscope *scope)
{
    if (!scope)
        return 0;
    int saved = errno, error = jscope_lock_after_waiters(&scope->lock);
    if (error)
        return error;
    error = jscope_outputs_close(scope);
    if (scope->pgo)
        scope->pgo_hooks->close(scope);
    jscope_unlock(&scope->lock, 0);
    jscope_process_leave(scope);
    scope_free(scope);
    errno = saved;
    return error;
}
