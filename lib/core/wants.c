#include "core/wants.h"

#include <errno.h>

#include "core/sink.h"

uint32_t jscope_output_detail(const struct jitscope *scope)
{
    return scope->set_detail ? scope->set_detail : JITSCOPE_DETAIL_SRC;
}

uint32_t jscope_detail_wants(uint32_t detail)
{
    return (detail >= JITSCOPE_DETAIL_SRC ? JITSCOPE_LINES | JITSCOPE_FRAMES | JITSCOPE_EVENTS
                                          : 0) |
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
    if (!JITSCOPE_WITH_NOTES)
        wants &= ~jscope_detail_wants(JITSCOPE_DETAIL_IR_OPS) | JITSCOPE_EVENTS;
    if (!JITSCOPE_WITH_FRAMES)
        wants &= ~JITSCOPE_FRAMES;
    atomic_store_explicit(&scope->wants, wants & ~JITSCOPE_EVENTS, memory_order_relaxed);
    atomic_store_explicit(&scope->wants_events, (wants & JITSCOPE_EVENTS) != 0,
                          memory_order_relaxed);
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
    int error = (uint32_t)detail > JITSCOPE_DETAIL_IR_OPS ? -EINVAL : jscope_lock(&scope->lock);
    if (error)
        return error;
    scope->set_detail = detail;
    jscope_update_wants(scope);
    return jscope_unlock(&scope->lock, 0);
}

void jscope_read_detail(struct jitscope *scope)
{
    static const char *const levels[] = {"func", "src", "ir", "ir-ops", NULL};
    const char *value = jscope_getenv(&scope->env, "JITSCOPE_DETAIL");
    uint64_t level = 0;
    struct jscope_option option = {"JITSCOPE_DETAIL", levels, &level, 0, 0, NULL};
    struct jscope_reason reason;
    if (!value)
        return;
    if (jscope_option_set(&option, jscope_span_of(value), &reason) == 0)
        scope->set_detail = JITSCOPE_DETAIL_FUNC + (uint32_t)level;
    else
        jscope_log(&scope->log, -EINVAL, "%s", reason.text);
}
