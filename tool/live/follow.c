/* Turns a scope's ring of changes into events, and rescans when the ring has run ahead of us.
 *
 * Where the time of a removal was missed, the code is taken to have gone when we last knew it to be
 * there. So falling behind leaves samples with no name, and never with a wrong one. */
#include <stdlib.h>
#include <string.h>

#include "base/message.h"
#include "live/scope.h"
#include "model/code_sort.h"

#define SEARCH_INTERVAL (LIVE_SECOND / 10)

enum {
    SCAN_REST = 20 /* after a rescan, gentle calls wait this many times as long as it took */
};

struct pass {
    struct live *live;
    struct live_scope *scope;
    struct live_follower *follower;
    live_event_fn *callback;
    void *context;
};

/* A change that a scan has found. They are delivered afterwards, in order of time. */
struct change {
    uint64_t address, added;
    size_t copy; /* where the cell is in `copies`, or NO_COPY for a removal */
};

#define NO_COPY SIZE_MAX

struct harvest {
    const struct pass *pass;
    VEC(struct change) all;
    VEC(struct code_key) order;
    VEC(uint64_t) copies;
};

static void deliver(const struct pass *pass, struct live_event event, uint64_t time)
{
    uint64_t *latest = &pass->follower->delivered;
    int64_t lead = pass->live->host->clock_lead;
    *latest = time > *latest ? time : *latest;
    event.scope = pass->scope->number;
    event.machine = pass->scope->header.machine;
    event.detail = pass->scope->header.detail;
    event.time = lead > 0 && *latest <= (uint64_t)lead ? 1 : *latest - (uint64_t)lead;
    pass->callback(pass->context, &event);
}

static struct known_cell *find_known(const struct live_follower *follower, uint64_t address)
{
    uintptr_t number = (uintptr_t)jscope_map_get(&follower->by_address, address);
    return number ? &follower->cells.items[number - 1] : NULL;
}

static void index_known(struct live_follower *follower, const struct known_cell *known)
{
    if (jscope_map_reserve(&follower->by_address) != 0)
        exit(message_fail("out of memory"));
    uintptr_t number = (uintptr_t)(known - follower->cells.items) + 1;
    jscope_map_put(&follower->by_address, known->address, (void *)number);
}

static void add(const struct pass *pass, const struct jscope_cell *cell, uint64_t address)
{
    struct known_cell *known = vec_push(&pass->follower->cells);
    *known = (struct known_cell){.address = address,
                                 .added = cell->added,
                                 .start = cell->start,
                                 .length = cell->length,
                                 .is_code = cell->type == JSCOPE_CELL_CODE};
    index_known(pass->follower, known);
    struct live_event event = {
        .type = LIVE_ADD, .start = cell->start, .length = cell->length, .cell = cell};
    deliver(pass, event, cell->added);
}

/* The last known cell takes its place. */
static void retire(const struct pass *pass, struct known_cell *known, uint64_t time)
{
    struct live_follower *follower = pass->follower;
    struct live_event event = {.type = LIVE_REMOVE, .start = known->start, .length = known->length};
    if (known->is_code)
        deliver(pass, event, time);
    jscope_map_remove(&follower->by_address, known->address);
    const struct known_cell *last = &follower->cells.items[--follower->cells.count];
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

static void note(struct harvest *harvest, uint64_t time, struct change change)
{
    *vec_push(&harvest->order) = (struct code_key){time, harvest->all.count};
    *vec_push(&harvest->all) = change;
}

static void note_cell(struct live_scan *scan, const struct jscope_cell *cell, uint64_t address,
                      uint64_t removed)
{
    struct harvest *harvest = scan->context;
    const struct pass *pass = harvest->pass;
    struct known_cell *known = find_known(pass->follower, address);
    if (known && known->added == cell->added) {
        known->found = true;
    } else if (removed && (removed <= pass->follower->time || removed < pass->live->attached)) {
        return;
    } else {
        size_t words = jscope_cell_size(cell->label_length, cell->payload_size) / sizeof(uint64_t);
        note(harvest, cell->added, (struct change){address, cell->added, harvest->copies.count});
        vec_reserve(&harvest->copies, words);
        memcpy(harvest->copies.items + harvest->copies.count, cell, words * sizeof(uint64_t));
        harvest->copies.count += words;
    }
    if (removed)
        note(harvest, removed, (struct change){address, cell->added, NO_COPY});
}

static void deliver_harvest(const struct pass *pass, struct harvest *harvest)
{
    struct live_follower *follower = pass->follower;
    for (size_t i = follower->cells.count; i-- > 0;) {
        struct known_cell *known = &follower->cells.items[i];
        if (known->found)
            known->found = false;
        else
            retire(pass, known, last_certain(follower));
    }
    code_sort(harvest->order.items, harvest->order.count);
    for (size_t i = 0; i < harvest->order.count; i++) {
        const struct change *change = &harvest->all.items[harvest->order.items[i].number];
        struct known_cell *known = find_known(follower, change->address);
        if (change->copy != NO_COPY && !known)
            add(pass, (const void *)(harvest->copies.items + change->copy), change->address);
        else if (change->copy == NO_COPY && known && known->added == change->added)
            retire(pass, known, harvest->order.items[i].key);
    }
}

static void rescan(const struct pass *pass)
{
    struct live_follower *follower = pass->follower;
    struct harvest harvest = {.pass = pass};
    struct live_scan scan = {.visit = note_cell, .context = &harvest};
    uint64_t began = live_host_now(pass->live);
    if (live_scan(pass->live, pass->scope, &scan)) {
        uint64_t ended = live_host_now(pass->live);
        deliver_harvest(pass, &harvest);
        follower->next_scan = follower->started ? ended + (ended - began) * SCAN_REST : 0;
        follower->started = true;
        follower->behind = false;
        follower->changes = scan.changes;
        follower->time = scan.time;
        follower->verified = began;
    }
    free(harvest.all.items);
    free(harvest.order.items);
    free(harvest.copies.items);
}

/* ---- The ring ---- */

static bool read_changes(const struct pass *pass, struct jscope_live_change *changes, size_t count)
{
    uint64_t ring = pass->scope->header.ring;
    size_t first = pass->follower->changes % JSCOPE_LIVE_RING;
    size_t before_end = count < JSCOPE_LIVE_RING - first ? count : JSCOPE_LIVE_RING - first;
    if (!live_fetch(pass->live, ring + first * sizeof *changes, changes,
                    before_end * sizeof *changes))
        return false;
    if (count > before_end &&
        !live_fetch(pass->live, ring, changes + before_end, (count - before_end) * sizeof *changes))
        return false;
    /* The host writes a change before it counts it, so a full ring is already too late. */
    return live_scope_refresh(pass->live, pass->scope) &&
           pass->scope->header.changes - pass->follower->changes < JSCOPE_LIVE_RING;
}

/* The change that follows a slot's add can only be its removal. */
static bool take_change(const struct pass *pass, uint64_t address, uint64_t time)
{
    if (time <= pass->follower->time || !live_time_is_plausible(pass->live, time))
        return false;
    struct known_cell *known = find_known(pass->follower, address);
    if (known) {
        retire(pass, known, time);
        return true;
    }
    const struct jscope_cell *cell = live_read_cell(pass->live, pass->scope, address, time);
    if (cell)
        add(pass, cell, address);
    return cell != NULL;
}

/* False if it has fallen behind. */
static bool follow_ring(const struct pass *pass)
{
    struct live_follower *follower = pass->follower;
    struct jscope_live_change changes[JSCOPE_LIVE_RING];
    uint64_t began = live_host_now(pass->live);
    if (!live_scope_refresh(pass->live, pass->scope))
        return true;
    uint64_t count = pass->scope->header.changes - follower->changes;
    if (count >= JSCOPE_LIVE_RING || (count > 0 && !read_changes(pass, changes, count)))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!take_change(pass, changes[i].cell, changes[i].time))
            return false;
        follower->time = changes[i].time;
        follower->changes++;
    }
    follower->verified = began;
    return true;
}

static void tell_behind(const struct pass *pass)
{
    if (pass->scope->told_behind || !live_scope_refresh(pass->live, pass->scope))
        return;
    pass->scope->told_behind = true;
    message_note("fell behind the changes in the scope '%s' of process %d, and rescans it; code "
                 "that lived only briefly may have no name",
                 pass->scope->name, pass->live->host->pid);
}

/* We cannot know what a scope did after our last look. One that had been quiet for a while is taken
 * to have stayed so. */
static void close_scope(const struct pass *pass)
{
    struct live_follower *follower = pass->follower;
    bool was_quiet = !follower->behind && follower->verified > follower->time + LIVE_SECOND / 10;
    uint64_t time = was_quiet ? live_host_now(pass->live) : last_certain(follower);
    while (follower->cells.count > 0)
        retire(pass, &follower->cells.items[follower->cells.count - 1], time);
    deliver(pass, (struct live_event){.type = LIVE_CLOSE}, time);
    follower->started = false;
}

static void follow_scope(const struct pass *pass, enum live_effort effort)
{
    struct live_follower *follower = pass->follower;
    if (follower->started && !follower->behind && !follow_ring(pass)) {
        follower->behind = true;
        tell_behind(pass);
    }
    bool may_scan = effort == LIVE_THOROUGH || live_host_now(pass->live) >= follower->next_scan;
    if (!follower->started || (follower->behind && may_scan))
        rescan(pass);
    else if (follower->behind)
        live_scope_refresh(pass->live, pass->scope);
    if (pass->scope->closed && follower->started)
        close_scope(pass);
}

bool live_follow(struct live *live, enum live_effort effort, live_event_fn *callback, void *context)
{
    if (effort == LIVE_THOROUGH || live_host_now(live) - live->searched > SEARCH_INTERVAL)
        live_find_scopes(live);
    for (size_t i = 0; i < live->scopes.count; i++) {
        struct live_scope *scope = live->scopes.items[i];
        follow_scope(&(struct pass){live, scope, &scope->follower, callback, context}, effort);
    }
    size_t before = live->scopes.count;
    live_drop_closed(live);
    bool all_answered = before > 0 && live->scopes.count == before;
    return all_answered || !live->host->has_ended(live->host);
}

void live_fill_table(void *table, const struct live_event *event)
{
    if (event->type == LIVE_REMOVE)
        code_table_unload(table, event->time, event->start, event->length);
    else if (event->type == LIVE_ADD && event->cell->type == JSCOPE_CELL_CODE)
        code_table_load(table, event->time, event->start, event->length,
                        jscope_cell_label(event->cell), event->cell->label_length);
}
