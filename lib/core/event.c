#include "core/event.h"

#include <errno.h>

#include "base/sized.h"
#include "core/output.h"
#include "core/pgo_hooks.h"
#include "core/wants.h"
#include "os/probe.h"

static struct jitscope_subscriber *event_subscribers(const struct jitscope *scope, size_t *count)
{
    *count = scope->subscribers.size / sizeof(struct jitscope_subscriber);
    return (void *)scope->subscribers.data;
}

/* docs/platforms.md gives the arguments, on which users' scripts depend. */
static void event_probe(enum jitscope_event_type type, const struct jscope_record *record,
                        const struct jscope_record *old)
{
    const char *label = jscope_record_label(record);
    if (type == JITSCOPE_EVENT_ADD)
        JSCOPE_PROBE3(add, record->start, record->length, label);
    if (type == JITSCOPE_EVENT_REMOVE)
        JSCOPE_PROBE3(remove, record->start, record->length, label);
    if (old)
        JSCOPE_PROBE4(move, record->start, record->length, label, old->start);
}

void jscope_tell_subscribers(struct jitscope *scope, const struct jitscope_event *event,
                             uint32_t wants)
{
    size_t count;
    const struct jitscope_subscriber *subscribers = event_subscribers(scope, &count);
    if (count > 0)
        jscope_lock_defer_cancel(&scope->lock);
    for (size_t i = 0; i < count; i++)
        if ((subscribers[i].wants & wants) == wants)
            subscribers[i].callback(subscribers[i].context, event);
}

void jscope_notify(struct jitscope *scope, enum jitscope_event_type type,
                   const struct jscope_record *record, const struct jscope_record *old,
                   const void *bytes)
{
    event_probe(type, record, old);
    if (!scope->outputs && !scope->pgo && scope->subscribers.size == 0)
        return;
    struct jscope_change_views views;
    jscope_change_describe(&views, type, record);
    views.change.bytes = bytes;
    if (old) {
        jscope_record_view(old, &views.old);
        views.change.event.old = &views.old;
    }
    if (scope->pgo)
        scope->pgo_hooks->change(scope, &views.change);
    jscope_outputs_change(scope, &views.change);
    if (scope->subscribers.size > 0)
        jscope_tell_subscribers(scope, &views.change.event, 0);
}

int jscope_commit(struct jitscope *scope, int result)
{
    if (scope->outputs)
        jscope_outputs_commit(scope);
    jscope_registry_collect(&scope->registry);
    return jscope_unlock(&scope->lock, result);
}

static int event_tell(void *context, const struct jscope_change *change)
{
    const struct jitscope_subscriber *subscriber = context;
    subscriber->callback(subscriber->context, &change->event);
    return 0;
}

static bool event_is_valid(const struct jitscope_subscriber *subscriber)
{
    return subscriber->callback && subscriber->reserved == 0 &&
           subscriber->replay <= (JITSCOPE_REPLAY_LIVE | JITSCOPE_REPLAY_DEAD) &&
           !(subscriber->wants & ~jscope_detail_wants(JITSCOPE_DETAIL_IR_OPS));
}

int jitscope_replay(struct jitscope *scope, uint32_t replay, jitscope_event_fn *callback,
                    void *context)
{
    struct jitscope_subscriber once = {.replay = replay, .callback = callback, .context = context};
    if (!JITSCOPE_WITH_SUBSCRIBERS || !scope)
        return 0;
    int error = event_is_valid(&once) ? jscope_lock(&scope->lock) : -EINVAL;
    return error ? error
                 : jscope_unlock(&scope->lock,
                                 jscope_replay(&scope->registry, replay, event_tell, &once));
}

static struct jitscope_subscriber *event_find(const struct jitscope *scope,
                                              jitscope_event_fn *callback, const void *context)
{
    size_t count;
    struct jitscope_subscriber *subscribers = event_subscribers(scope, &count);
    for (size_t i = 0; i < count; i++)
        if (subscribers[i].callback == callback && subscribers[i].context == context)
            return &subscribers[i];
    return NULL;
}

int jitscope_subscribe(struct jitscope *scope, const struct jitscope_subscriber *subscriber)
{
    struct jitscope_subscriber ours;
    if (!JITSCOPE_WITH_SUBSCRIBERS || !scope)
        return 0;
    int error = jscope_struct_read(&ours, sizeof ours, subscriber);
    if (error == 0)
        error = event_is_valid(&ours) ? jscope_lock(&scope->lock) : -EINVAL;
    if (error)
        return error;
    if (event_find(scope, ours.callback, ours.context))
        return jscope_unlock(&scope->lock, -EEXIST);
    jscope_buf_put(&scope->subscribers, &ours, sizeof ours);
    error = scope->subscribers.error;
    scope->subscribers.error = 0;
    jscope_update_wants(scope);
    if (error == 0 && ours.replay)
        error = jscope_replay(&scope->registry, ours.replay, event_tell, &ours);
    return jscope_unlock(&scope->lock, error);
}

int jitscope_unsubscribe(struct jitscope *scope, jitscope_event_fn *callback, void *context)
{
    if (!JITSCOPE_WITH_SUBSCRIBERS || !scope)
        return 0;
    int error = jscope_lock(&scope->lock);
    if (error)
        return error;
    struct jitscope_subscriber *found = event_find(scope, callback, context);
    if (!found)
        return jscope_unlock(&scope->lock, -ENOENT);
    scope->subscribers.size -= sizeof *found;
    size_t before = (size_t)((unsigned char *)found - scope->subscribers.data);
    memmove(found, found + 1, scope->subscribers.size - before);
    jscope_update_wants(scope);
    return jscope_unlock(&scope->lock, 0);
}

int jitscope_set_history(struct jitscope *scope, size_t budget)
{
    if (!JITSCOPE_WITH_SUBSCRIBERS || !scope)
        return 0;
    int error = jscope_lock(&scope->lock);
    if (error)
        return error;
    scope->registry.history_budget = 0;
    jscope_registry_collect(&scope->registry);
    scope->registry.history_budget = budget;
    scope->registry.history_start = scope->registry.time;
    return jscope_unlock(&scope->lock, 0);
}
