/* Keeps the list of a host's scopes, and reads each of them in turn. */
#include "live/live.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/message.h"
#include "live/counters.h"
#include "live/events.h"
#include "live/follow.h"
#include "live/scan.h"

#define SEARCH_INTERVAL (LIVE_SECOND / 10)

enum {
    MOST_SCOPES = 4096,
    TRIES = 8 /* a list breaks if a scope closes just as we pass it */
};

struct entry {
    struct live_scope *scope;
    struct live_follower *follower;
    struct live_events events;
};

struct live {
    struct live_host *host;
    VEC(struct entry) scopes;
    uint32_t scopes_seen;
    size_t copies;     /* of the library */
    uint64_t attached; /* when the reader was made */
    uint64_t searched; /* when it last looked for scopes */
    bool troubled, told_root, was_broken;
};

static bool is_known(const struct live *live, uint64_t address, uint64_t salt)
{
    for (size_t i = 0; i < live->scopes.count; i++) {
        const struct live_scope *scope = live->scopes.items[i].scope;
        if (scope->address == address && scope->header.salt == salt && !scope->closed)
            return true;
    }
    return false;
}

static bool name_is_taken(struct live *live, const char *name)
{
    for (size_t i = 0; i < live->scopes.count; i++)
        if (strcmp(live->scopes.items[i].scope->name, name) == 0 &&
            live_scope_refresh(live->scopes.items[i].scope))
            return true;
    return false;
}

static void add_scope(struct live *live, uint64_t address)
{
    struct live_scope *scope = xcalloc(1, sizeof *scope);
    if (live->scopes.count == MOST_SCOPES ||
        !live_read_header(live->host, address, &scope->header) ||
        is_known(live, address, scope->header.salt)) {
        free(scope);
        return;
    }
    scope->address = address;
    scope->number = ++live->scopes_seen;
    scope->host = live->host;
    const char *name = *scope->header.name ? scope->header.name : "jit";
    snprintf(scope->name, sizeof scope->name, "%s", name);
    for (uint32_t suffix = scope->number; name_is_taken(live, scope->name); suffix++)
        snprintf(scope->name, sizeof scope->name, "%s#%" PRIu32, name, suffix);
    *vec_push(&live->scopes) =
        (struct entry){.scope = scope, .follower = live_follower_new(scope, live->attached)};
}

/* False if the list is broken. */
static bool walk_scopes(struct live *live, uint64_t address)
{
    live_addresses found = {0};
    struct jscope_live_scope header;
    for (; address && found.count < MOST_SCOPES && live_read_header(live->host, address, &header);
         address = header.next_scope)
        *vec_push(&found) = address;
    /* The newest comes first, and the oldest should get the plain name. */
    for (size_t i = found.count; i-- > 0;)
        add_scope(live, found.items[i]);
    free(found.items);
    return address == 0;
}

/* False if what the anchor leads to is broken. */
static bool search_copy(struct live *live, uint64_t anchor)
{
    uint64_t address;
    struct jscope_live_root root;
    if (!live_fetch(live->host, anchor, &address, sizeof address) || address == 0)
        return true; /* it is being loaded, or has never opened a scope */
    if (!live_fetch(live->host, address, &root, sizeof root) || root.magic != JSCOPE_LIVE_MAGIC)
        return false;
    if (root.version == JSCOPE_LIVE_VERSION)
        return walk_scopes(live, root.first_scope);
    if (!live->told_root)
        message_warn("process %d has a copy of the library with layout version %" PRIu64
                     ", and this tool reads version %u; use the tool of that library's release",
                     live->host->pid, root.version, JSCOPE_LIVE_VERSION);
    live->told_root = live->troubled = true;
    return true;
}

static void find_scopes(struct live *live)
{
    bool whole = false;
    for (int try = 0; try < TRIES && !whole; try++) {
        const live_addresses *anchors = live->host->anchors(live->host);
        live->copies = anchors->count;
        whole = true;
        for (size_t i = 0; i < anchors->count; i++)
            whole &= search_copy(live, anchors->items[i]);
        whole |= live->told_root;
    }
    live->searched = live_host_now(live->host);
    /* While the loader maps a library, its anchor is junk. So one search proves nothing. */
    bool is_confirmed = !whole && live->was_broken;
    live->was_broken = !whole;
    if (!is_confirmed || live->host->has_ended(live->host))
        return;
    live->told_root = live->troubled = true;
    message_warn("the list of scopes in process %d is damaged, or longer than %d, so some code "
                 "and counters may be missing",
                 live->host->pid, MOST_SCOPES);
}

static void free_entry(struct entry entry)
{
    live_follower_free(entry.follower);
    free(entry.scope->buffer.items);
    free(entry.scope);
}

/* Ends each reading. Frees the closed scopes, apart from those whose follower has yet to say so. */
static void drop_closed(struct live *live)
{
    size_t kept = 0;
    for (size_t i = 0; i < live->scopes.count; i++) {
        struct entry entry = live->scopes.items[i];
        live->troubled |= entry.scope->told_damage;
        if (entry.scope->closed && !live_follower_is_active(entry.follower))
            free_entry(entry);
        else
            live->scopes.items[kept++] = entry;
    }
    live->scopes.count = kept;
}

struct live *live_new(struct live_host *host)
{
    struct live *live = xcalloc(1, sizeof *live);
    live->host = host;
    live->attached = live_host_now(live->host);
    find_scopes(live);
    return live;
}

struct live *live_attach(pid_t pid)
{
    struct live_host *host = live_host_open(pid);
    if (!host) {
        char *reason = live_explain(pid, errno);
        message_fail("%s", reason);
        free(reason);
        return NULL;
    }
    struct live *live = live_new(host);
    if (live->was_broken)
        find_scopes(live);
    if (live->scopes.count > 0)
        return live;
    if (host->has_ended(host)) {
        message_fail("process %d has ended", pid);
    } else if (live->troubled) {
        message_fail("no scope of process %d can be read", pid);
    } else if (live->copies == 0) {
        message_fail("process %d has not loaded the jitscope library. `jitscope record -p %d` and "
                     "`jitscope top -p %d` work without it",
                     pid, pid, pid);
    } else {
        message_note("process %d has the library, but no open scope now", pid);
        return live;
    }
    live_free(live);
    return NULL;
}

void live_free(struct live *live)
{
    if (!live)
        return;
    for (size_t i = 0; i < live->scopes.count; i++)
        free_entry(live->scopes.items[i]);
    live->host->close(live->host);
    free(live->scopes.items);
    free(live);
}

struct live_host *live_host_of(const struct live *live)
{
    return live->host;
}

size_t live_scope_count(const struct live *live)
{
    return live->scopes.count;
}

bool live_had_trouble(const struct live *live)
{
    return live->troubled;
}

static void load_if_live(struct live_scan *scan, const struct jscope_record *record,
                         uint64_t address, uint64_t removed)
{
    (void)address;
    if (record->type == JSCOPE_RECORD_CODE && !removed)
        code_table_load(scan->context, record->added, record->start, record->length,
                        jscope_record_label(record), record->label_length);
}

bool live_read_code(struct live *live, struct code_table *table)
{
    find_scopes(live);
    for (size_t i = 0; i < live->scopes.count; i++) {
        struct live_scope *scope = live->scopes.items[i].scope;
        struct live_scan scan = {.visit = load_if_live, .context = table};
        if (!live_scan(scope, &scan) || !scan.missed || scope->told_behind)
            continue;
        scope->told_behind = true;
        message_note("%" PRIu64 " functions of the scope '%s' were moved or removed while it was "
                     "read, and are left out",
                     scan.missed, scope->name);
    }
    drop_closed(live);
    return !live->host->has_ended(live->host);
}

bool live_read_counters(struct live *live, struct readings *readings)
{
    find_scopes(live);
    for (size_t i = 0; i < live->scopes.count; i++)
        live_scope_read_counters(live->scopes.items[i].scope, readings);
    drop_closed(live);
    return !live->host->has_ended(live->host);
}

bool live_follow(struct live *live, enum live_effort effort, live_event_fn *callback, void *context)
{
    if (effort == LIVE_THOROUGH || live_host_now(live->host) - live->searched > SEARCH_INTERVAL)
        find_scopes(live);
    for (size_t i = 0; i < live->scopes.count; i++) {
        struct entry *entry = &live->scopes.items[i];
        live_follower_step(entry->follower, effort, callback, context);
        live_events_follow(&entry->events, entry->scope, callback, context);
    }
    size_t before = live->scopes.count;
    drop_closed(live);
    bool all_answered = before > 0 && live->scopes.count == before;
    return all_answered || !live->host->has_ended(live->host);
}

void live_fill_table(void *table, const struct live_event *event)
{
    if (event->type == LIVE_REMOVE)
        code_table_unload(table, event->time, event->start, event->length);
    else if (event->type == LIVE_ADD && event->record->type == JSCOPE_RECORD_CODE)
        code_table_load(table, event->time, event->start, event->length,
                        jscope_record_label(event->record), event->record->label_length);
}
