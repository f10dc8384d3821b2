/* JITSCOPE=vtune: tells the collector that VTune names in the environment. Other JITs in the
 * process may use it too, so it is never shut down or unloaded. */
#include <errno.h>

#include "base/map.h"
#include "base/utf8.h"
#include "format/itt.h"
#include "sink/sinks.h"

#define VTUNE_FIRST_ID 0x10000000u /* other JITs count from 1 or from 1000 */
#define VTUNE_ID_SPREAD 0x20000000u

/* Gives 0 unless a profiler is running. */
typedef unsigned vtune_initialize_fn(void);

struct vtune_state {
    struct jscope_itt itt;
    struct jscope_map ids; /* of the live methods, by their address */
    char path[JSCOPE_PATH_MAX];
};

/* Each copy of the library starts at random, so that their ids are unlikely to meet. */
static unsigned vtune_new_id(void)
{
    static atomic_uint next;
    unsigned unset = 0;
    if (next == 0)
        atomic_compare_exchange_strong(
            &next, &unset, VTUNE_FIRST_ID + (unsigned)(jscope_os_random() % VTUNE_ID_SPREAD));
    return next++;
}

static int vtune_connect(struct jscope_output *output)
{
    struct vtune_state *state = output->state;
    char cause[256];
    void *collector = jscope_os_load_library(state->path, cause, sizeof cause);
    if (!collector)
        return jscope_reason_set(&output->reason, -ENOENT,
                                 "cannot load the collector %.400s, which %s names: %s",
                                 state->path, JSCOPE_OS_VTUNE_VARIABLE, cause);
    vtune_initialize_fn *initialize =
        (vtune_initialize_fn *)jscope_os_find_function(collector, "Initialize");
    state->itt.notify = (jscope_itt_notify_fn *)jscope_os_find_function(collector, "NotifyEvent");
    if (!initialize || !state->itt.notify)
        return jscope_reason_set(&output->reason, -ENOEXEC,
                                 "%.400s is no collector, as it lacks Initialize or NotifyEvent; "
                                 "check %s",
                                 state->path, JSCOPE_OS_VTUNE_VARIABLE);
    if (initialize() == 0)
        return jscope_reason_set(&output->reason, -ENODEV,
                                 "the collector %.400s says that no profiler is running; start the "
                                 "program from VTune",
                                 state->path);
    return 0;
}

static int vtune_open(struct jscope_output *output, struct jscope_span options)
{
    struct vtune_state *state = output->state;
    struct jscope_itt *itt = &state->itt;
    state->ids.heap = &output->scope->heap;
    itt->lines.heap = itt->tree.calls.heap = itt->tree.runs.heap = state->ids.heap;
    itt->new_id = vtune_new_id;
    int error = jscope_options_parse(options, NULL, 0, &output->reason);
    if (error)
        return error;
    const char *path = jscope_getenv(&output->scope->env, JSCOPE_OS_VTUNE_VARIABLE);
    if (!path)
        return jscope_reason_set(&output->reason, -ENOENT,
                                 "there is no collector; start the program from VTune, or set %s",
                                 JSCOPE_OS_VTUNE_VARIABLE);
    if (jscope_utf8_copy(state->path, sizeof state->path, path))
        return jscope_reason_set(&output->reason, -ENAMETOOLONG, "%s is too long",
                                 JSCOPE_OS_VTUNE_VARIABLE);
    output->path = state->path;
    return vtune_connect(output);
}

static int vtune_load(struct jscope_output *output, const struct jitscope_record *record)
{
    struct vtune_state *state = output->state;
    unsigned id = vtune_new_id();
    int error = jscope_map_reserve(&state->ids);
    if (error == 0)
        error = jscope_itt_load(&state->itt, record, id);
    if (error == 0)
        jscope_map_put(&state->ids, record->start, (void *)(uintptr_t)id);
    if (error != -EIO)
        return error;
    jscope_output_drop(output);
    return 0;
}

static void vtune_unload(struct vtune_state *state, const struct jitscope_record *record)
{
    unsigned id = (unsigned)(uintptr_t)jscope_map_get(&state->ids, record->start);
    if (id) {
        jscope_map_remove(&state->ids, record->start);
        jscope_itt_unload(&state->itt, record, id);
    }
}

static int vtune_change(struct jscope_output *output, const struct jscope_change *change)
{
    const struct jitscope_event *event = &change->event;
    jscope_lock_defer_cancel(&output->scope->lock); /* the collector may write files */
    if (event->type == JITSCOPE_EVENT_REMOVE || event->type == JITSCOPE_EVENT_MOVE)
        vtune_unload(output->state, event->old ? event->old : event->record);
    if (event->type == JITSCOPE_EVENT_ADD || event->type == JITSCOPE_EVENT_MOVE)
        return vtune_load(output, event->record);
    return 0;
}

static void vtune_close(struct jscope_output *output, enum jscope_ending ending)
{
    struct vtune_state *state = output->state;
    (void)ending;
    jscope_itt_free(&state->itt);
    jscope_map_free(&state->ids);
}

const struct jscope_sink jscope_sink_vtune = {
    .name = "vtune",
    .state_size = sizeof(struct vtune_state),
    .uses = JITSCOPE_LINES,
    .per_process = true,
    .open = vtune_open,
    .change = vtune_change,
    .close = vtune_close,
};
