/* JITSCOPE=etw: code as events of the Microsoft-JScript provider, and counters as events of ours.
 *
 * A trace asks for a rundown, a list of all live code, on a thread of its own. Registering and
 * unregistering may both wait for that thread while they hold the scope's lock, so it must never
 * block on the lock. It leaves a request instead. It serves that itself if the lock comes free, and
 * otherwise the lock's holder does. */
#include <errno.h>

#include "format/etw_payload.h"
#include "os/etw.h"
#include "sink/sinks.h"

enum {
    ETW_INFORMATION = 4, /* the level of every event */
    ETW_RUNTIME = 0x1,
    ETW_START_RUNDOWN = 0x2,
    ETW_END_RUNDOWN = 0x4,
    ETW_SELF_DESCRIBING = 11, /* a channel */
    ETW_DATA_SCHEMA = 1,
    ETW_DATA_TRAITS = 2,
    ETW_SOURCES_KEPT = 509
};

static const struct jscope_etw_guid etw_jscript_guid = {
    0x57277741, 0x3638, 0x4a4b, {0xbd, 0xba, 0x0a, 0xc6, 0xe4, 0x5d, 0xa5, 0x6c}};

/* What tools derive from the name "jitscope". */
static const struct jscope_etw_guid etw_counters_guid = {
    0x58e3d808, 0x6c77, 0x5f6c, {0xd3, 0xb2, 0xe8, 0xe2, 0x7f, 0x51, 0x3f, 0x85}};

#define ETW_EVENT(id, opcode, task, keywords)                                                      \
    {                                                                                              \
        id, 0, 0, ETW_INFORMATION, opcode, task, keywords                                          \
    }

/* The events that tell of live code. Only a rundown has the last two. */
struct etw_event_set {
    struct jscope_etw_event context, source, method, begin, end;
};

static const struct etw_event_set etw_loading = {.context = ETW_EVENT(11, 10, 2, ETW_RUNTIME),
                                                 .source = ETW_EVENT(41, 12, 2, ETW_RUNTIME),
                                                 .method = ETW_EVENT(9, 10, 1, ETW_RUNTIME)};
static const struct jscope_etw_event etw_unload = ETW_EVENT(10, 11, 1, ETW_RUNTIME);

/* The manifest has only the second keyword, but PerfView may enable only the first. */
#define ETW_STARTING (ETW_RUNTIME | ETW_START_RUNDOWN)

static const struct etw_event_set etw_starting = {.context = ETW_EVENT(7, 10, 4, ETW_STARTING),
                                                  .source = ETW_EVENT(39, 12, 4, ETW_STARTING),
                                                  .method = ETW_EVENT(5, 10, 3, ETW_STARTING),
                                                  .begin = ETW_EVENT(1, 14, 3, ETW_STARTING),
                                                  .end = ETW_EVENT(2, 12, 3, ETW_STARTING)};
static const struct etw_event_set etw_ending = {.context = ETW_EVENT(8, 11, 4, ETW_END_RUNDOWN),
                                                .source = ETW_EVENT(40, 13, 4, ETW_END_RUNDOWN),
                                                .method = ETW_EVENT(6, 11, 3, ETW_END_RUNDOWN),
                                                .begin = ETW_EVENT(3, 15, 3, ETW_END_RUNDOWN),
                                                .end = ETW_EVENT(4, 13, 3, ETW_END_RUNDOWN)};

static const struct jscope_etw_event etw_counter = {
    .channel = ETW_SELF_DESCRIBING, .level = ETW_INFORMATION, .keywords = ETW_RUNTIME};

struct etw_state {
    struct jscope_etw_provider jscript, counters;
    atomic_bool takes_requests; /* false while a provider is registered or unregistered */
    atomic_uint requested, served;
    uint64_t sent_sources[ETW_SOURCES_KEPT]; /* one that is forgotten is simply sent again */
    struct jscope_etw_payload payload;
};

static struct jscope_etw_data etw_data(const void *data, size_t size, uint32_t type)
{
    return (struct jscope_etw_data){(uintptr_t)data, (uint32_t)size, type};
}

static bool etw_send(struct jscope_output *output, const struct jscope_etw_event *event)
{
    struct etw_state *state = output->state;
    struct jscope_etw_data data = etw_data(state->payload.data, state->payload.size, 0);
    bool is_sent = jscope_etw_write(&state->jscript, event, &data, data.size > 0);
    if (!is_sent)
        jscope_output_drop(output);
    return is_sent;
}

static void etw_send_code(struct jscope_output *output, const struct etw_event_set *events,
                          const struct jitscope_record *record)
{
    struct etw_state *state = output->state;
    uint64_t source = jscope_etw_source_id(record);
    uint64_t *sent = &state->sent_sources[source % ETW_SOURCES_KEPT];
    if (source && *sent != source) {
        jscope_etw_put_source(&state->payload, (uintptr_t)output->scope, record);
        if (etw_send(output, &events->source))
            *sent = source;
    }
    jscope_etw_put_method(&state->payload, (uintptr_t)output->scope, record);
    etw_send(output, &events->method);
}

static void etw_send_context(struct jscope_output *output, const struct etw_event_set *events)
{
    struct etw_state *state = output->state;
    jscope_etw_put_context(&state->payload, (uintptr_t)output->scope);
    etw_send(output, &events->context);
    memset(state->sent_sources, 0, sizeof state->sent_sources);
}

struct etw_rundown {
    struct jscope_output *output;
    const struct etw_event_set *events;
};

static int etw_rundown_change(void *context, const struct jscope_change *change)
{
    const struct etw_rundown *rundown = context;
    if (change->event.type == JITSCOPE_EVENT_ADD)
        etw_send_code(rundown->output, rundown->events, change->event.record);
    return 0;
}

static void etw_run_down(struct jscope_output *output, const struct etw_event_set *events)
{
    struct etw_state *state = output->state;
    if (!jscope_etw_is_wanted(&state->jscript, &events->method))
        return;
    state->payload.size = 0;
    etw_send(output, &events->begin);
    etw_send_context(output, events);
    jscope_replay(&output->scope->registry, JITSCOPE_REPLAY_LIVE, etw_rundown_change,
                  &(struct etw_rundown){output, events});
    state->payload.size = 0;
    etw_send(output, &events->end);
    /* The traces that take loads may not be those that took this. */
    memset(state->sent_sources, 0, sizeof state->sent_sources);
}

static int etw_serve(struct jscope_output *output)
{
    struct etw_state *state = output->state;
    unsigned requested = state->requested;
    if (requested != state->served) {
        etw_run_down(output, &etw_starting);
        etw_run_down(output, &etw_ending);
        state->served = requested;
    }
    return 0;
}

/* Returns only when the rundown is over, if it can, since the trace may stop right afterwards. */
static void etw_on_request(void *context)
{
    struct jscope_output *output = context;
    struct etw_state *state = output->state;
    struct jitscope *scope = output->scope;
    unsigned request = ++state->requested;
    while (state->takes_requests && (int)(request - state->served) > 0) {
        if (jscope_lock_is_held_here(&scope->lock)) /* a hook or callback is the controller */
            return;
        if (jscope_lock_try(&scope->lock)) {
            jscope_unlock(&scope->lock, etw_serve(output));
        } else {
            jscope_os_nap();
        }
    }
}

static int etw_open(struct jscope_output *output, struct jscope_span options)
{
    struct etw_state *state = output->state;
    struct jitscope_part traits = jscope_etw_counter_traits();
    int error = jscope_options_parse(options, NULL, 0, &output->reason);
    if (error)
        return error;
    state->jscript.on_request = etw_on_request;
    state->jscript.context = output;
    state->counters.traits = traits.data;
    state->counters.traits_size = (uint32_t)traits.size;
    error = jscope_etw_register(&state->jscript, &etw_jscript_guid);
    if (error == 0)
        error = jscope_etw_register(&state->counters, &etw_counters_guid);
    if (error)
        return jscope_reason_set(&output->reason, error, "Windows refused to register a provider");
    state->takes_requests = true; /* the commit that follows serves the earlier ones */
    return 0;
}

static int etw_change(struct jscope_output *output, const struct jscope_change *change)
{
    struct etw_state *state = output->state;
    const struct jitscope_event *event = &change->event;
    if (!jscope_etw_is_wanted(&state->jscript, &etw_loading.method))
        return 0;
    if (event->type == JITSCOPE_EVENT_RESET)
        etw_send_context(output, &etw_loading);
    if (event->type == JITSCOPE_EVENT_REMOVE || event->type == JITSCOPE_EVENT_MOVE) {
        jscope_etw_put_method(&state->payload, (uintptr_t)output->scope,
                              event->old ? event->old : event->record);
        etw_send(output, &etw_unload);
    }
    if (event->type == JITSCOPE_EVENT_ADD || event->type == JITSCOPE_EVENT_MOVE)
        etw_send_code(output, &etw_loading, event->record);
    return 0;
}

static void etw_reading(struct jscope_output *output, const struct jitscope_reading *reading)
{
    struct etw_state *state = output->state;
    if (!jscope_etw_is_wanted(&state->counters, &etw_counter))
        return;
    struct jitscope_part schema = jscope_etw_counter_schema();
    jscope_etw_put_counter(&state->payload, output->scope->live.name, reading);
    struct jscope_etw_data data[] = {
        etw_data(state->counters.traits, state->counters.traits_size, ETW_DATA_TRAITS),
        etw_data(schema.data, schema.size, ETW_DATA_SCHEMA),
        etw_data(state->payload.data, state->payload.size, 0)};
    if (!jscope_etw_write(&state->counters, &etw_counter, data, sizeof data / sizeof *data))
        jscope_output_drop(output);
}

static void etw_close(struct jscope_output *output, enum jscope_ending ending)
{
    struct etw_state *state = output->state;
    (void)ending;
    state->takes_requests = false;
    jscope_etw_unregister(&state->jscript);
    jscope_etw_unregister(&state->counters);
}

/* The exit may be the unloading of a DLL, after which a request would call unmapped code. */
static int etw_flush(struct jscope_output *output, bool last)
{
    etw_serve(output);
    if (last)
        etw_close(output, JSCOPE_ENDING_CLEAN);
    return 0;
}

const struct jscope_sink jscope_sink_etw = {
    .name = "etw",
    .state_size = sizeof(struct etw_state),
    .open = etw_open,
    .change = etw_change,
    .commit = etw_serve,
    .flush = etw_flush,
    .reading = etw_reading,
    .close = etw_close,
};
