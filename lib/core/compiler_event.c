/* jitscope_add_event. Probes and subscribers get each event. Outputs and the ring for outside
 * readers store them, and so get what storm.c lets through. */
#include "core/compiler_event.h"

#include <errno.h>

#include "base/sized.h"
#include "core/event.h"
#include "core/output.h"
#include "core/storm.h"
#include "os/probe.h"

struct compiler_events {
    struct jscope_event_hooks hooks; /* first, since the scope points here */
    uint32_t generation;             /* of the process whose events are held back */
    struct jscope_buf encoded;
    struct jscope_storm storm;
    struct jscope_event_ring ring;
};

static void compiler_events_store(void *context, const struct jscope_stored_event *event)
{
    struct jitscope *scope = context;
    struct jscope_change change = {.event = {.size = sizeof change.event,
                                             .type = JITSCOPE_EVENT_COMPILER,
                                             .time = event->time},
                                   .stored_event = event};
    jscope_event_ring_put(&((struct compiler_events *)scope->events)->ring, event);
    jscope_outputs_change(scope, &change);
}

/* A child leaves the counts that it inherited to its parent. */
static struct compiler_events *compiler_events_own(struct jitscope *scope)
{
    struct compiler_events *events = (struct compiler_events *)scope->events;
    if (events->generation != jscope_os_generation())
        jscope_storm_forget(&events->storm);
    events->generation = jscope_os_generation();
    return events;
}

static void compiler_events_flush(struct jitscope *scope)
{
    jscope_storm_drain(&compiler_events_own(scope)->storm);
}

static void compiler_events_free(struct jitscope *scope)
{
    struct compiler_events *events = (struct compiler_events *)scope->events;
    jscope_storm_forget(&events->storm);
    jscope_buf_free(&events->encoded);
    jscope_free(&scope->heap, events, sizeof *events);
}

static struct compiler_events *compiler_events_of(struct jitscope *scope)
{
    if (scope->events)
        return compiler_events_own(scope);
    struct compiler_events *events = jscope_alloc_zeroed(&scope->heap, sizeof *events);
    if (!events)
        return NULL;
    events->hooks = (struct jscope_event_hooks){compiler_events_flush, compiler_events_free};
    events->generation = jscope_os_generation();
    events->encoded.heap = events->storm.heap = &scope->heap;
    events->storm.store = compiler_events_store;
    events->storm.context = scope;
    scope->events = &events->hooks;
    jscope_word_set(&scope->annex.events, (uintptr_t)&events->ring);
    return events;
}

/* Takes what the host left out from the code at the event's address. */
static void compiler_event_complete(struct jitscope_compiler_event *event,
                                    const struct jitscope_record *code)
{
    const struct jitscope_line *row = jscope_detail_line_at(code, event->address - code->start);
    event->name = event->name ? event->name : code->name;
    event->tier = event->tier ? event->tier : code->tier;
    if (event->line && !event->file) {
        event->file = code->file;
    } else if (row && !event->line && !event->file) {
        event->file = code->strings + row->file;
        event->line = row->line;
        event->column = row->column;
    }
}

/* `code` is where the function is defined, or NULL. */
static int compiler_event_store(struct jitscope *scope, const struct jitscope_compiler_event *event,
                                const struct jitscope_record *code, uint64_t time)
{
    struct compiler_events *events = compiler_events_of(scope);
    if (!events)
        return -ENOMEM;
    const char *const texts[JSCOPE_EVENT_TEXTS] = {
        event->name, event->tier, code ? code->file : NULL, event->file, event->reason};
    jscope_buf_clear(&events->encoded);
    jscope_event_put(&events->encoded,
                     &(struct jscope_stored_event){.tid = jscope_os_tid(),
                                                   .time = time,
                                                   .address = event->address,
                                                   .count = 1,
                                                   .duration = event->duration,
                                                   .kind = event->kind,
                                                   .line = event->line,
                                                   .column = event->column,
                                                   .function_line = code ? code->line : 0,
                                                   .function_column = code ? code->column : 0},
                     texts);
    if (!events->encoded.error)
        jscope_storm_take(&events->storm, (const void *)events->encoded.data);
    return events->encoded.error;
}

static int compiler_event_report(struct jitscope *scope, struct jitscope_compiler_event *event)
{
    const struct jscope_record *record =
        event->address
            ? jscope_registry_touching(&scope->registry.code, event->address, event->address)
            : NULL;
    struct jitscope_record code;
    bool is_own_code = false;
    if (record) {
        jscope_record_view(record, &code);
        is_own_code = !event->name || strcmp(event->name, code.name) == 0;
        compiler_event_complete(event, &code);
    }
    event->size = sizeof *event;
    event->name = event->name ? event->name : "";
    event->tier = event->tier ? event->tier : "";
    event->file = event->file ? event->file : "";
    event->reason = event->reason ? event->reason : "";
    jscope_registry_read_clock(&scope->registry);
    uint64_t time = ++scope->registry.time;
    int error = compiler_event_store(scope, event, is_own_code ? &code : NULL, time);
    jscope_tell_subscribers(scope,
                            &(struct jitscope_event){.size = sizeof(struct jitscope_event),
                                                     .type = JITSCOPE_EVENT_COMPILER,
                                                     .time = time,
                                                     .record = record ? &code : NULL,
                                                     .compiler = event},
                            JITSCOPE_EVENTS);
    return error;
}

static JSCOPE_RARE int compiler_event_add(struct jitscope *scope,
                                          const struct jitscope_compiler_event *event)
{
    struct jitscope_compiler_event ours;
    int error = jscope_struct_read(&ours, sizeof ours, event);
    if (error == 0)
        error = ours.kind < JSCOPE_STORM_KINDS ? jscope_lock_for_output(scope) : -EINVAL;
    return error ? error : jscope_commit(scope, compiler_event_report(scope, &ours));
}

int jitscope_add_event(struct jitscope *scope, const struct jitscope_compiler_event *event)
{
    if (!JITSCOPE_WITH_EVENTS || !scope)
        return 0;
    if (!event)
        return -EINVAL;
    /* A tracer reads the host's own struct, so the probe needs no other listener. */
    JSCOPE_PROBE6(event, event->kind, event->address, event->name, event->reason, event->file,
                  event->line);
    if (!atomic_load_explicit(&scope->wants_events, memory_order_relaxed))
        return 0;
    return compiler_event_add(scope, event);
}
