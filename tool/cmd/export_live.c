#include "cmd/export_live.h"

#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/destination.h"
#include "base/message.h"
#include "cmd/interval.h"
#include "export/export.h"
#include "live/live.h"

#define TICK_NANOSECONDS 20000000
#define WRITE_NANOSECONDS 500000000

enum {
    WRITE_REST = 10 /* a large map waits this many times as long as it took to write */
};

struct followed_map {
    struct code_table *table;
    bool changed;
};

static bool write_map(const struct live_export *request, struct code_table *table)
{
    struct destination destination;
    if (!destination_open(&destination, request->output))
        return false;
    export_perfmap(destination.out, table, !request->live_only);
    return destination_close(&destination);
}

static bool export_once(const struct live_export *request, struct live *live)
{
    struct code_table *table = code_table_new();
    bool running = live_read_code(live, table);
    if (!running)
        message_fail("process %d ended while it was read", request->pid);
    bool written = running && write_map(request, table);
    code_table_free(table);
    return written;
}

static void take_event(void *context, const struct live_event *event)
{
    struct followed_map *map = context;
    live_fill_table(map->table, event);
    map->changed = true;
}

static void keep_range(void *table, uint64_t start, uint64_t length, const struct code *code)
{
    code_table_load(table, 0, start, length, code->name, strlen(code->name));
}

/* Also forgets the history that the file no longer shows, so that memory stays flat. */
static bool rewrite(const struct live_export *request, struct followed_map *map)
{
    struct code_table *flat = code_table_new();
    code_table_flatten(map->table, !request->live_only, keep_range, flat);
    code_table_free(map->table);
    *map = (struct followed_map){.table = flat};
    return write_map(request, flat);
}

static bool follow(const struct live_export *request, struct live *live)
{
    struct followed_map map = {code_table_new(), false};
    interval_begin();
    bool running = live_follow(live, LIVE_THOROUGH, take_event, &map);
    bool written = rewrite(request, &map);
    if (written)
        message_note("keeping %s up to date until process %d ends; Ctrl-C stops sooner",
                     request->output, request->pid);
    for (uint64_t next_write = 0; written && running;) {
        bool goes_on = interval_wait_until(clock_now() + TICK_NANOSECONDS);
        running = live_follow(live, goes_on ? LIVE_GENTLE : LIVE_THOROUGH, take_event, &map);
        uint64_t began = clock_now();
        /* The end of a process removes all of its code, but the map is still wanted. */
        if (!running && request->live_only)
            break;
        running &= goes_on;
        if (map.changed && (began >= next_write || !running)) {
            written = rewrite(request, &map);
            next_write = began + WRITE_NANOSECONDS + (clock_now() - began) * WRITE_REST;
        }
    }
    code_table_free(map.table);
    return written;
}

int export_live(const struct live_export *request)
{
    struct live *live = live_attach(request->pid);
    if (!live)
        return STATUS_FAILED;
    umask(077); /* the map gives away a running process's addresses */
    bool written = request->follow ? follow(request, live) : export_once(request, live);
    bool whole = written && !live_had_trouble(live);
    live_free(live);
    return whole ? STATUS_OK : STATUS_FAILED;
}
