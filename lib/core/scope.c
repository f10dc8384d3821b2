/* Opening, locking and closing a scope, and its level of detail. */
#include "core/scope.h"

#include <errno.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "core/describe.h"
#include "core/lock.h"
#include "core/pgo_hooks.h"
#include "core/tier.h"
#include "os/path.h"

uint32_t jitscope_version(void)
{
    return JITSCOPE_VERSION_MAJOR * 10000 + JITSCOPE_VERSION_MINOR * 100 + JITSCOPE_VERSION_PATCH;
}

/* Checks the fields of a later release. A junk size may reach into memory that is not mapped, so
 * whatever lies past the page of the known fields is read through the system. */
static JSCOPE_RARE int scope_check_unknown_fields(const unsigned char *fields, size_t size)
{
    const size_t page = 4096;
    size_t mapped = (0 - (uintptr_t)fields) % page;
    int saved = errno;
    unsigned char last;
    bool is_readable =
        size <= mapped || jscope_os_read_memory(&last, (uintptr_t)fields + size - 1, 1);
    errno = saved;
    for (size_t i = 0; is_readable && i < size; i++)
        if (fields[i])
            return -E2BIG;
    return is_readable ? 0 : -EINVAL;
}

int jscope_struct_read(void *ours, size_t size, const void *theirs)
{
    uint32_t given = theirs ? *(const uint32_t *)theirs : 0;
    if (!jscope_struct_size_is_sane(given))
        return -EINVAL;
    int error = given > size
                    ? scope_check_unknown_fields((const unsigned char *)theirs + size, given - size)
                    : 0;
    if (error)
        return error;
    if (given < size)
        memset(ours, 0, size);
    memcpy(ours, theirs, given < size ? given : size);
    return 0;
}

int jscope_struct_write(void *theirs, const void *ours, size_t size)
{
    uint32_t given = theirs ? *(const uint32_t *)theirs : 0;
    if (given <= sizeof given)
        return -EINVAL;
    memcpy((char *)theirs + sizeof given, (const char *)ours + sizeof given,
           (given < size ? given : size) - sizeof given);
    return 0;
}

const char *jscope_getenv(struct jitscope *scope, const char *name)
{
    const char *value = NULL;
    if (scope->getenv)
        value = scope->getenv(scope->getenv_context, name);
    else
        value = getenv(name);
    return value && *value && !jscope_os_is_privileged() ? value : NULL;
}

char *jscope_path_new(struct jitscope *scope, const char *path)
{
    char folder[JSCOPE_PATH_MAX];
    jscope_os_path_prefix(path, folder); /* failing that, it stays relative */
    size_t prefix = strlen(folder), size = strlen(path) + 1;
    char *whole = jscope_alloc(&scope->heap, prefix + size);
    if (whole) {
        memcpy(whole, folder, prefix + 1);
        memcpy(whole + prefix, path, size);
    }
    return whole;
}

uint32_t jscope_output_detail(const struct jitscope *scope)
{
    return scope->set_detail ? scope->set_detail : JITSCOPE_DETAIL_SRC;
}

uint32_t jscope_detail_wants(uint32_t detail)
{
    return (detail >= JITSCOPE_DETAIL_SRC ? JITSCOPE_LINES | JITSCOPE_FRAMES : 0) |
           (detail >= JITSCOPE_DETAIL_IR ? JITSCOPE_IR : 0) |
           (detail >= JITSCOPE_DETAIL_IR_OPS ? JITSCOPE_OPERANDS : 0);
}

void jscope_update_wants(struct jitscope *scope)
{
    uint32_t kept = scope->set_detail ? scope->set_detail : scope->kept_detail;
    uint32_t wants = jscope_detail_wants(kept);
    uint32_t offered = jscope_detail_wants(jscope_output_detail(scope));
    for (const struct jscope_output *output = scope->outputs; output; output = output->next)
        if (output->running)
            wants |= (output->sink->uses & offered) | output->sink->needs;
    const struct jitscope_subscriber *subscribers = (const void *)scope->subscribers.data;
    for (size_t i = 0; i < scope->subscribers.size / sizeof *subscribers; i++)
        wants |= subscribers[i].wants;
    if (wants & JITSCOPE_OPERANDS)
        wants |= JITSCOPE_IR;
    atomic_store_explicit(&scope->wants, wants, memory_order_relaxed);
    atomic_store_explicit(&scope->live.detail, jscope_output_detail(scope), memory_order_relaxed);
}

uint32_t(jitscope_wants)(const struct jitscope *scope)
{
    return jitscope_inline_wants(scope);
}

int jitscope_set_detail(struct jitscope *scope, enum jitscope_detail detail)
{
    if (!scope)
        return 0;
    int error = (uint32_t)detail > JITSCOPE_DETAIL_IR_OPS ? -EINVAL : jscope_lock(scope);
    if (error)
        return error;
    scope->set_detail = detail;
    jscope_update_wants(scope);
    return jscope_unlock(scope, 0);
}

static void scope_read_detail(struct jitscope *scope)
{
    static const char *const levels[] = {"func", "src", "ir", "ir-ops", NULL};
    const char *value = jscope_getenv(scope, "JITSCOPE_DETAIL");
    uint64_t level = 0;
    struct jscope_option option = {"JITSCOPE_DETAIL", levels, &level, 0, 0, NULL};
    struct jscope_reason reason;
    if (!value)
        return;
    if (jscope_option_set(&option, jscope_span_of(value), &reason) == 0)
        scope->set_detail = JITSCOPE_DETAIL_FUNC + (uint32_t)level;
    else
        jscope_log(scope, -EINVAL, "%s", reason.text);
}

static int scope_choose_dir(struct jitscope *scope, const char *hosts_choice)
{
    const char *dir = jscope_getenv(scope, "JITSCOPE_DIR");
    if (!dir)
        dir = hosts_choice && *hosts_choice ? hosts_choice : jscope_getenv(scope, "TMPDIR");
    if (!dir)
        dir = jscope_os_temp_dir();
    scope->dir = jscope_path_new(scope, dir);
    return scope->dir ? 0 : -ENOMEM;
}

static void scope_open_outputs(struct jitscope *scope, const char *hosts_list)
{
    /* A sink may read the environment too, which ends the life of a hook's last result. */
    const char *value = jscope_getenv(scope, "JITSCOPE");
    char list[8192];
    if (value && jscope_utf8_copy(list, sizeof list, value))
        jscope_log(scope, -E2BIG, "JITSCOPE is ignored: it is longer than 8191 bytes");
    else if (value)
        jscope_outputs_open(scope, list, true);
    if (hosts_list)
        jscope_outputs_open(scope, hosts_list, false);
}

static void scope_free(struct jitscope *scope)
{
    struct jscope_heap heap = scope->heap;
    jscope_registry_close(&scope->registry);
    jscope_counters_free(scope);
    jscope_describer_free(scope);
    jscope_tiers_free(scope);
    jscope_buf_free(&scope->subscribers);
    jscope_string_free(&heap, scope->dir);
    jscope_string_free(&heap, scope->log_path);
    jscope_mutex_destroy(&scope->mutex);
    jscope_free(&heap, scope, sizeof *scope);
}

static int scope_new(const struct jitscope_opts *opts, struct jitscope **out)
{
    struct jscope_heap heap = {opts->alloc, opts->free, opts->alloc_context};
    struct jitscope *scope = jscope_alloc_zeroed(&heap, sizeof *scope);
    if (!scope)
        return -ENOMEM;
    jscope_mutex_init(&scope->mutex);
    scope->heap = heap;
    scope->subscribers.heap = &scope->heap;
    scope->kept_detail = opts->detail;
    scope->log = opts->log;
    scope->log_context = opts->log_context;
    scope->getenv = opts->getenv;
    scope->getenv_context = opts->getenv_context;
    if (jscope_registry_open(&scope->registry, &scope->heap, &scope->live) != 0 ||
        jscope_log_open(scope) != 0 || scope_choose_dir(scope, opts->dir) != 0) {
        scope_free(scope);
        return -ENOMEM;
    }
    if (opts->name)
        jscope_utf8_copy(scope->live.name, sizeof scope->live.name, opts->name);
    scope->live.salt = jscope_os_random();
    scope->live.machine = jscope_os_elf_machine();
    jscope_word_set(&scope->live.tier_count, 1);
    int error = jscope_process_join(scope);
    if (error) {
        scope_free(scope);
        return error;
    }

    jscope_lock(scope);
    scope_read_detail(scope);
    scope_open_outputs(scope, opts->outputs);
    jscope_update_wants(scope);
    *out = scope;
    return jscope_unlock(scope, 0);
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
    return error ? error : jscope_unlock(scope, jscope_outputs_flush(scope, false));
}

int jitscope_close(struct jitscope *scope)
{
    if (!scope)
        return 0;
    int saved = errno, error = jscope_lock(scope);
    if (error)
        return error;
    while (scope->waiters > 0) {
        jscope_unlock(scope, 0);
        jscope_os_yield();
        jscope_lock(scope);
    }
    error = jscope_outputs_close(scope);
    if (scope->pgo)
        jscope_pgo_free(scope);
    scope->pgo = NULL;
    jscope_unlock(scope, 0);
    jscope_process_leave(scope);
    scope_free(scope);
    errno = saved;
    return error;
}
