/* Changes to a registry, as outputs and subscribers get them. A replay presents all that the
 * registry holds as such changes. */
#ifndef JSCOPE_REGISTRY_CHANGE_H
#define JSCOPE_REGISTRY_CHANGE_H

#include "registry/registry.h"

/* An event, with what only sinks need. */
struct jscope_change {
    struct jitscope_event event;
    const struct jscope_record *record; /* behind the record, source or image; NULL for a reset */
    const void *bytes;                  /* the code, if it is known to be readable */
    const struct jscope_stored_event *stored_event; /* for a compiler event */
};

typedef int jscope_change_fn(void *context, const struct jscope_change *change);

/* A change, together with the structs that its event points to. */
struct jscope_change_views {
    struct jscope_change change;
    struct jitscope_record record, old;
    struct jitscope_source source;
    struct jitscope_image image;
};

/* Inline, since every report with an output comes through here. */
static inline void jscope_change_describe(struct jscope_change_views *views,
                                          enum jitscope_event_type type,
                                          const struct jscope_record *record)
{
    struct jitscope_event *event = &views->change.event;
    views->change = (struct jscope_change){{.size = sizeof *event, .type = type}, .record = record};
    event->time = type == JITSCOPE_EVENT_REMOVE ? jscope_word_get(&record->until) : record->added;
    if (record->type == JSCOPE_RECORD_CODE) {
        jscope_record_view(record, &views->record);
        event->record = &views->record;
    } else if (record->type == JSCOPE_RECORD_SOURCE) {
        jscope_record_view_source(record, &views->source);
        event->source = &views->source;
    } else {
        jscope_record_view_image(record, &views->image);
        event->image = &views->image;
    }
}

/* Gives a reset, then the sources and images, and then the code that `what` selects, a mask of
 * JITSCOPE_REPLAY_*. Stops at the callback's first error, and gives that. */
int jscope_replay(struct jscope_registry *registry, uint32_t what, jscope_change_fn *callback,
                  void *context);

/* Bytes of a record's code that have changed. */
struct jscope_patch {
    const struct jscope_record *record;
    uint32_t offset, length;
    uint64_t time;
};

/* Copies some of a record's code, or zeros if it is no longer mapped. */
void jscope_record_copy_code(const struct jscope_record *record, uint32_t offset, uint32_t length,
                             void *to);

#endif
