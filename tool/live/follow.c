/* Where the time of a removal was missed, the code is taken to have gone when we last knew it to be
 * there. So falling behind leaves samples with no name, and never with a wrong one. */
#include "live/follow.h"

#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/message.h"
#include "live/patches.h"
#include "live/scan.h"
#include "model/code_sort.h"

enum {
    SCAN_REST = 20 /* after a rescan, gentle calls wait this many times as long as it took */
};

/* A record whose adding has been delivered, and whose removal has not. */
struct known_record {
    uint64_t address, added, start;
    uint32_t length;
    bool is_code;
    bool found; /* by the scan under way */
};

struct live_follower {
    struct live_scope *scope;
    uint64_t since;
    live_event_fn *callback; /* of the step under way */
    void *context;

    VEC(struct known_record) records;
    struct jscope_map by_address; /* to an index in `records`, plus 1 */
    bool started, behind;
    uint64_t changes;   /* how many of the ring's have been taken */
    uint64_t time;      /* of the last of those */
    uint64_t verified;  /* when `records` was last known to be right */
    uint64_t delivered; /* the time of the last event */
    uint64_t next_scan; /* the earliest time for a gentle rescan */
    struct live_patches patches;
};

/* A change that a scan has found. They are delivered afterwards, in order of time. */
struct change {
    uint64_t address, added;
    size_t copy; /* where the record is in `copies`, or NO_COPY for a removal */
};

#define NO_COPY SIZE_MAX

struct found_changes {
    struct live_follower *follower;
    VEC(struct change) all;
    VEC(struct code_key) order;
    VEC(uint64_t) copies;
};

static void deliver(struct live_follower *follower, struct live_event event, uint64_t time)
{
    uint64_t *latest = &follower->delivered;
    int64_t lead = follower->scope->host->clock_lead;
    if (event.type != LIVE_PATCH)
        time = *latest = time > *latest ? time : *latest;
    event.scope = follower->scope->number;
    event.machine = follower->scope->header.machine;
    event.detail = follower->scope->header.detail;
    event.time = lead > 0 && time <= (uint64_t)lead ? 1 : time - (uint64_t)lead;
    follower->callback(follower->context, &event);
}

static struct known_record *find_known(const struct live_follower *follower, uint64_t address)
{
    uintptr_t number = (uintptr_t)jscope_map_get(&follower->by_address, address);
    return number ? &follower->records.items[number - 1] : NULL;
}

static void index_known(struct live_follower *follower, const struct known_record *known)
{
    if (jscope_map_reserve(&follower->by_address) != 0)
        exit(message_fail("out of memory"));
    uintptr_t number = (uintptr_t)(known - follower->records.items) + 1;
    jscope_map_put(&follower->by_address, known->address, (void *)number);
}

static void add(struct live_follower *follower, const struct jscope_record *record,
                uint64_t address)
{
    struct known_record *known = vec_push(&follower->records);
    *known = (struct known_record){.address = address,
                                   .added = record->added,
                                   .start = record->start,
                                   .length = record->length,
                                   .is_code = record->type == JSCOPE_RECORD_CODE};
    index_known(follower, known);
    struct live_event event = {
        .type = LIVE_ADD, .start = record->start, .length = record->length, .record = record};
    deliver(follower, event, record->added);
}

/* The last known record takes its place. */
static void retire(struct live_follower *follower, struct known_record *known, uint64_t time)
{
    struct live_event event = {.type = LIVE_REMOVE, .start = known->start, .length = known->length};
    if (known->is_code)
        deliver(follower, event, time);
    jscope_map_remove(&follower->by_address, known->address);
    const struct known_record *last = &follower->records.items[--follower->records.count];
    if (known != last) {
        *known = *last;
        index_known(follower, known);
    }
}

static uint64_t last_certain(const struct live_follower *follower)
{
    return follower->verified > follower->time ? follower->verified : follower->time + 1;
}

/* ---- Rescanning ---- */

static void note(struct found_changes *found, uint64_t time, struct change change)
{
    *vec_push(&found->order) = (struct code_key){time, found->all.count};
    *vec_push(&found->all) = change;
}

static void note_record(struct live_scan *scan, const struct jscope_record *record,
                        uint64_t address, uint64_t removed)
{
    struct found_changes *found = scan->context;
    struct live_follower *follower = found->follower;
    struct known_record *known = find_known(follower, address);
    if (known && known->added == record->added) {
        known->found = true;
    } else if (removed && (removed <= follower->time || removed < follower->since)) {
        return;
    } else {
        size_t words =
            jscope_record_size(record->label_length, record->payload_size) / sizeof(uint64_t);
        note(found, record->added, (struct change){address, record->added, found->copies.count});
        vec_reserve(&found->copies, words);
        memcpy(found->copies.items + found->copies.count, record, words * sizeof(uint64_t));
        found->copies.count += words;
    }
    if (removed)
        note(found, removed, (struct change){address, record->added, NO_COPY});
}

static void deliver_found(struct live_follower *follower, struct found_changes *found)
{
    for (size_t i = follower->records.count; i-- > 0;) {
        struct known_record *known = &follower->records.items[i];
        if (known->found)
            known->found = false;
        else
            retire(follower, known, last_certain(follower));
    }
    code_sort(found->order.items, found->order.count);
    for (size_t i = 0; i < found->order.count; i++) {
        const struct change *change = &found->all.items[found->order.items[i].number];
        struct known_record *known = find_known(follower, change->address);
        if (change->copy != NO_COPY && !known)
            add(follower, (const void *)(found->copies.items + change->copy), change->address);
        else if (change->copy == NO_COPY && known && known->added == change->added)
            retire(follower, known, found->order.items[i].key);
    }
}

static void rescan(struct live_follower *follower)
{
    struct found_changes found = {.follower = follower};
    struct live_scan scan = {.visit = note_record, .context = &found};
    uint64_t began = live_host_now(follower->scope->host);
    if (live_scan(follower->scope, &scan)) {
        uint64_t ended = live_host_now(follower->scope->host);
        deliver_found(follower, &found);
        follower->next_scan = follower->started ? ended + (ended - began) * SCAN_REST : 0;
        follower->started = true;
        follower->behind = false;
        follower->changes = scan.changes;
        follower->time = scan.time;
        follower->verified = began;
    }
    free(found.all.items);
    free(found.order.items);
    free(found.copies.items);
}

/* ---- The ring ---- */

static bool read_changes(struct live_follower *follower, struct jscope_live_change *changes,
                         size_t count)
{
    uint64_t ring = follower->scope->header.ring;
    size_t first = follower->changes % JSCOPE_LIVE_RING;
    size_t before_end = count < JSCOPE_LIVE_RING - first ? count : JSCOPE_LIVE_RING - first;
    if (!live_fetch(follower->scope->host, ring + first * sizeof *changes, changes,
                    before_end * sizeof *changes))
        return false;
    if (count > before_end && !live_fetch(follower->scope->host, ring, changes + before_end,
                                          (count - before_end) * sizeof *changes))
        return false;
    /* The host writes a change before it counts it, so a full ring is already too late. */
    return live_scope_refresh(follower->scope) &&
           follower->scope->header.changes - follower->changes < JSCOPE_LIVE_RING;
}

/* The change that follows a slot's add can only be its removal. */
static bool take_change(struct live_follower *follower, uint64_t address, uint64_t time)
{
    if (time <= follower->time || !live_time_is_plausible(follower->scope->host, time))
        return false;
    struct known_record *known = find_known(follower, address);
    if (known) {
        retire(follower, known, time);
        return true;
    }
    const struct jscope_record *record = live_read_record(follower->scope, address, time);
    if (record)
        add(follower, record, address);
    return record != NULL;
}

/* False if it has fallen behind. */
static bool follow_ring(struct live_follower *follower)
{
    struct jscope_live_change changes[JSCOPE_LIVE_RING];
    uint64_t began = live_host_now(follower->scope->host);
    if (!live_scope_refresh(follower->scope))
        return true;
    uint64_t count = follower->scope->header.changes - follower->changes;
    if (count >= JSCOPE_LIVE_RING || (count > 0 && !read_changes(follower, changes, count)))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!take_change(follower, changes[i].record, changes[i].time))
            return false;
        follower->time = changes[i].time;
        follower->changes++;
    }
    follower->verified = began;
    return true;
}

/* Code that has gone meanwhile may have been overwritten, so its patches are left out. */
static void deliver_patches(struct live_follower *follower)
{
    for (size_t i = 0; i < follower->patches.rows.count; i++) {
        const struct jscope_live_patch *patch = &follower->patches.rows.items[i];
        const struct known_record *known = find_known(follower, patch->record);
        uint64_t offset = (uint32_t)patch->range, length = patch->range >> 32;
        if (known && known->is_code && known->added < patch->time && length > 0 &&
            offset + length <= known->length)
            deliver(follower,
                    (struct live_event){
                        .type = LIVE_PATCH, .start = known->start + offset, .length = length},
                    patch->time);
    }
}

static void tell_behind(struct live_follower *follower)
{
    if (follower->scope->told_behind || !live_scope_refresh(follower->scope))
        return;
    follower->scope->told_behind = true;
    message_note("fell behind the changes in the scope '%s' of process %d, and rescans it; code "
                 "that lived only briefly may have no name",
                 follower->scope->name, follower->scope->host->pid);
}

/* We cannot know what a scope did after our last look. One that had been quiet for a while is taken
 * to have stayed so. */
static void close_scope(struct live_follower *follower)
{
    bool was_quiet = !follower->behind && follower->verified > follower->time + LIVE_SECOND / 10;
    uint64_t time = was_quiet ? live_host_now(follower->scope->host) : last_certain(follower);
    while (follower->records.count > 0)
        retire(follower, &follower->records.items[follower->records.count - 1], time);
    deliver(follower, (struct live_event){.type = LIVE_CLOSE}, time);
    follower->started = false;
}

void live_follower_step(struct live_follower *follower, enum live_effort effort,
                        live_event_fn *callback, void *context)
{
    follower->callback = callback;
    follower->context = context;
    live_patches_read(&follower->patches, follower->scope); /* first, so that their code is known */
    if (follower->started && !follower->behind && !follow_ring(follower)) {
        follower->behind = true;
        tell_behind(follower);
    }
    bool may_scan =
        effort == LIVE_THOROUGH || live_host_now(follower->scope->host) >= follower->next_scan;
    if (!follower->started || (follower->behind && may_scan))
        rescan(follower);
    else if (follower->behind)
        live_scope_refresh(follower->scope);
    if (follower->scope->closed && follower->started)
        close_scope(follower);
    deliver_patches(follower);
}

struct live_follower *live_follower_new(struct live_scope *scope, uint64_t since)
{
    static const struct jscope_heap heap = {0};
    struct live_follower *follower = xmalloc(sizeof *follower);
    *follower = (struct live_follower){.scope = scope, .since = since, .by_address.heap = &heap};
    return follower;
}

void live_follower_free(struct live_follower *follower)
{
    free(follower->patches.rows.items);
    free(follower->records.items);
    jscope_map_free(&follower->by_address);
    free(follower);
}

bool live_follower_is_active(const struct live_follower *follower)
{
    return follower->started;
}
