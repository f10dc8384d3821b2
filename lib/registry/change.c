#include "registry/change.h"

#include "os/os.h"

static int change_replay_record(enum jitscope_event_type type, const struct jscope_record *record,
                                jscope_change_fn *callback, void *context)
{
    struct jscope_change_views views;
    jscope_change_describe(&views, type, record);
    return callback(context, &views.change);
}

static int change_replay_index(const struct jscope_index *index, enum jitscope_event_type type,
                               jscope_change_fn *callback, void *context)
{
    int error = 0;
    const struct jscope_record *record = jscope_index_ceiling(index, 0);
    while (record && (error = change_replay_record(type, record, callback, context)) == 0)
        record = record->start < UINT64_MAX ? jscope_index_ceiling(index, record->start + 1) : NULL;
    return error;
}

static int change_replay_dead(const struct jscope_registry *registry, jscope_change_fn *callback,
                              void *context)
{
    int error = 0;
    const struct jscope_record *record = NULL;
    while (error == 0 && (record = jscope_registry_next_dead(registry, record))) {
        if (record->type != JSCOPE_RECORD_CODE)
            continue;
        error = change_replay_record(JITSCOPE_EVENT_ADD, record, callback, context);
        if (error == 0)
            error = change_replay_record(JITSCOPE_EVENT_REMOVE, record, callback, context);
    }
    return error;
}

int jscope_replay(struct jscope_registry *registry, uint32_t what, jscope_change_fn *callback,
                  void *context)
{
    jscope_registry_read_clock(registry);
    struct jscope_change reset = {.event = {.size = sizeof reset.event,
                                            .type = JITSCOPE_EVENT_RESET,
                                            .time = ++registry->time}};
    int error = callback(context, &reset);
    if (error == 0)
        error = change_replay_index(&registry->sources, JITSCOPE_EVENT_SOURCE, callback, context);
    if (error == 0)
        error = change_replay_index(&registry->images, JITSCOPE_EVENT_IMAGE, callback, context);
    if (error == 0 && (what & JITSCOPE_REPLAY_DEAD))
        error = change_replay_dead(registry, callback, context);
    if (error == 0 && (what & JITSCOPE_REPLAY_LIVE))
        error = change_replay_index(&registry->code, JITSCOPE_EVENT_ADD, callback, context);
    return error;
}

void jscope_record_copy_code(const struct jscope_record *record, uint32_t offset, uint32_t length,
                             void *to)
{
    const struct jscope_record_extra *extra = jscope_record_payload(record);
    if (!jscope_os_read_memory(to, record->start + offset, length) && record->payload_size &&
        extra->bytes)
        jscope_os_read_memory(to, extra->bytes + offset, length);
}
