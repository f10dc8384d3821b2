#include "live/events.h"

#include <stdlib.h>

#include "base/message.h"
#include "base/number.h"
#include "model/compiler_event.h"

/* 0 if the scope has had no event, or its library is older than they are. */
static uint64_t find_ring(const struct live_scope *scope)
{
    struct jscope_live_annex annex;
    bool has_annex =
        live_fetch(scope->host, scope->address + sizeof scope->header, &annex, sizeof annex) &&
        annex.mark == jscope_live_annex_mark(scope->header.salt);
    return has_annex ? annex.events : 0;
}

/* The copy is whole from `oldest` as it is afterwards, up to `written` as it was before. */
static bool copy_ring(struct live_scope *scope, uint64_t address, struct jscope_event_ring *ring)
{
    return live_fetch(scope->host, address + offsetof(struct jscope_event_ring, bytes), ring->bytes,
                      sizeof ring->bytes) &&
           live_fetch(scope->host, address, &ring->oldest, sizeof ring->oldest) &&
           live_scope_refresh(scope);
}

/* `event` has room for the largest. */
static bool read_event(const struct live_scope *scope, const struct jscope_event_ring *ring,
                       uint64_t position, struct jscope_stored_event *event)
{
    const char *texts[JSCOPE_EVENT_TEXTS];
    jscope_event_ring_get(ring, position, event, sizeof *event);
    uint32_t size = event->size;
    if (size < sizeof *event || size > JSCOPE_EVENT_MAX_SIZE || size > ring->written - position)
        return false;
    jscope_event_ring_get(ring, position, event, size);
    return jscope_event_texts((const char *)(event + 1), size - sizeof *event, texts) &&
           event->kind < COMPILER_EVENT_KINDS && event->count > 0 &&
           live_time_is_plausible(scope->host, event->time);
}

static void deliver(struct live_events *events, struct live_scope *scope,
                    const struct jscope_event_ring *ring, live_event_fn *callback, void *context)
{
    if (events->started && events->position < ring->oldest && !events->told_behind) {
        events->told_behind = true;
        message_warn("fell behind the compiler events of the scope '%s' of process %d, so their "
                     "counts are too low; JITSCOPE=jitdump loses none",
                     scope->name, scope->host->pid);
    }
    struct jscope_stored_event *event = xmalloc(JSCOPE_EVENT_MAX_SIZE);
    uint64_t position = number_max(events->position, ring->oldest);
    for (; position < ring->written; position += event->size) {
        if (ring->written - position > JSCOPE_EVENT_RING_BYTES ||
            !read_event(scope, ring, position, event)) {
            live_tell_damage(scope, "its ring of events is malformed");
            break;
        }
        event->time -= (uint64_t)scope->host->clock_lead;
        callback(context, &(struct live_event){.scope = scope->number,
                                               .machine = scope->header.machine,
                                               .detail = scope->header.detail,
                                               .type = LIVE_COMPILER_EVENT,
                                               .time = event->time,
                                               .stored = event});
    }
    events->position = ring->written;
    free(event);
}

void live_events_follow(struct live_events *events, struct live_scope *scope,
                        live_event_fn *callback, void *context)
{
    uint64_t address = scope->closed ? 0 : find_ring(scope), written = 0;
    if (address &&
        live_fetch(scope->host, address + offsetof(struct jscope_event_ring, written), &written,
                   sizeof written) &&
        written != events->position) {
        struct jscope_event_ring *ring = xmalloc(sizeof *ring);
        ring->written = written;
        if (copy_ring(scope, address, ring))
            deliver(events, scope, ring, callback, context);
        free(ring);
    }
    events->started = true;
}
