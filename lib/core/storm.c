#include "core/storm.h"

#include "base/hash.h"

#define STORM_SECOND UINT64_C(1000000000)
#define STORM_DRAIN_INTERVAL (STORM_SECOND / 10)
#define STORM_OTHERS_REASON "too many different events to keep"

enum {
    STORM_WAYS = 4,          /* slots that an event may use */
    STORM_SINGLE = 16,       /* equal events in a run that are stored one by one */
    STORM_PER_SECOND = 4096, /* stored events of one kind */
    STORM_KEY = offsetof(struct jscope_stored_event, kind)
};

static void storm_add(struct jscope_stored_event *sum, const struct jscope_stored_event *event)
{
    sum->tid = event->tid;
    sum->time = event->time;
    sum->count += event->count;
    sum->duration += event->duration;
}

static void storm_store(struct jscope_storm *storm, const struct jscope_stored_event *event)
{
    struct jscope_storm_kind *kind = &storm->kinds[event->kind];
    if (kind->stored == STORM_PER_SECOND) {
        storm_add(&kind->others, event);
        return;
    }
    kind->stored++;
    storm->store(storm->context, event);
}

static void storm_release(struct jscope_storm *storm, struct jscope_storm_slot *slot, bool store)
{
    if (!slot->held)
        return;
    if (store)
        storm_store(storm, slot->held);
    jscope_free(storm->heap, slot->held, slot->held->size);
    slot->held = NULL;
}

static void storm_store_others(struct jscope_storm *storm, uint32_t kind)
{
    struct {
        struct jscope_stored_event event;
        char texts[(JSCOPE_EVENT_REASON + sizeof STORM_OTHERS_REASON + 7) / 8 * 8];
    } others = {storm->kinds[kind].others, "\0\0\0\0" STORM_OTHERS_REASON};
    others.event.size = sizeof others;
    others.event.kind = kind;
    storm->kinds[kind].others = (struct jscope_stored_event){0};
    if (others.event.count)
        storm->store(storm->context, &others.event);
}

void jscope_storm_drain(struct jscope_storm *storm)
{
    for (size_t i = 0; i < JSCOPE_STORM_SLOTS; i++)
        storm_release(storm, &storm->slots[i], true);
    for (uint32_t kind = 0; kind < JSCOPE_STORM_KINDS; kind++)
        storm_store_others(storm, kind);
}

void jscope_storm_forget(struct jscope_storm *storm)
{
    for (size_t i = 0; i < JSCOPE_STORM_SLOTS; i++)
        storm_release(storm, &storm->slots[i], false);
    memset(storm->kinds, 0, sizeof storm->kinds);
    memset(storm->slots, 0, sizeof storm->slots);
}

/* The event's own slot, or else the one that has been idle longest, emptied. */
static struct jscope_storm_slot *storm_find(struct jscope_storm *storm, uint64_t hash)
{
    struct jscope_storm_slot *idlest = NULL;
    for (size_t i = 0; i < STORM_WAYS; i++) {
        struct jscope_storm_slot *slot = &storm->slots[(hash + i) % JSCOPE_STORM_SLOTS];
        if (slot->hash == hash)
            return slot;
        if (!idlest || slot->latest < idlest->latest)
            idlest = slot;
    }
    storm_release(storm, idlest, true);
    *idlest = (struct jscope_storm_slot){.hash = hash};
    return idlest;
}

static void storm_pass_time(struct jscope_storm *storm, uint64_t time)
{
    if (time - storm->second >= STORM_SECOND) {
        storm->second = time;
        for (size_t kind = 0; kind < JSCOPE_STORM_KINDS; kind++)
            storm->kinds[kind].stored = 0;
    }
    if (time - storm->drained >= STORM_DRAIN_INTERVAL) {
        storm->drained = time;
        jscope_storm_drain(storm);
    }
}

void jscope_storm_take(struct jscope_storm *storm, const struct jscope_stored_event *event)
{
    storm_pass_time(storm, event->time);
    struct jscope_storm_slot *slot =
        storm_find(storm, jscope_hash(0, (const char *)event + STORM_KEY, event->size - STORM_KEY));
    slot->seen = event->time - slot->latest < STORM_SECOND ? slot->seen + 1 : 1;
    slot->latest = event->time;
    if (slot->held) {
        storm_add(slot->held, event);
        slot->held->address = event->address;
    } else if (slot->seen > STORM_SINGLE && (slot->held = jscope_alloc(storm->heap, event->size))) {
        memcpy(slot->held, event, event->size);
    } else {
        storm_store(storm, event);
    }
    /* At each doubling, so that a process that is killed loses less than half of a count. */
    if ((slot->seen & (slot->seen - 1)) == 0)
        storm_release(storm, slot, true);
}
