/* What the files of the live reader share. Times here are on the host's clock. */
#ifndef TOOL_LIVE_PRIVATE_H
#define TOOL_LIVE_PRIVATE_H

#include "base/clock.h"
#include "base/map.h"
#include "live/live.h"

#define LIVE_SECOND UINT64_C(1000000000)

/* A cell that the follower has delivered, and whose removal it has not. */
struct known_cell {
    uint64_t address, added, start;
    uint32_t length;
    bool is_code;
    bool found; /* by the scan under way */
};

struct live_follower {
    VEC(struct known_cell) cells;
    struct jscope_map by_address; /* to an index in `cells`, plus 1 */
    bool started, behind;
    uint64_t changes;   /* how many of the ring's have been taken */
    uint64_t time;      /* of the last of those */
    uint64_t verified;  /* when `cells` was last known to be right */
    uint64_t delivered; /* the time of the last event */
    uint64_t next_scan; /* the earliest time for a gentle rescan */
};

struct live_scope {
    uint64_t address;
    struct jscope_live_scope header; /* as last read, with its texts terminated */
    char name[READING_SCOPE_SIZE];   /* no other open scope has it */
    uint32_t number;
    bool closed, told_damage, told_behind;
    struct live_follower follower;
};

struct live {
    struct live_host *host;
    VEC(struct live_scope *) scopes;
    uint32_t scopes_seen;
    size_t copies;     /* of the library */
    uint64_t attached; /* when the reader was made */
    uint64_t searched; /* when it last looked for scopes */
    bool troubled, told_root;
    VEC(uint64_t) buffer; /* for cells */
};

static inline bool live_fetch(const struct live *live, uint64_t address, void *into, size_t size)
{
    return live->host->read(live->host, address, into, size);
}

static inline uint64_t live_host_now(const struct live *live)
{
    return clock_now() + (uint64_t)live->host->clock_lead;
}

/* ---- live.c ---- */

/* Adds the scopes that are new. */
void live_find_scopes(struct live *live);

/* Reads the header again. False, for good, once the scope has closed. */
bool live_scope_refresh(const struct live *live, struct live_scope *scope);

/* Frees the closed scopes, apart from those whose follower has yet to say so. */
void live_drop_closed(struct live *live);

/* Warns, unless the cause is only that the scope has closed. */
void live_tell_damage(struct live *live, struct live_scope *scope, const char *what);

/* ---- live_cells.c. A cell lasts until the next of these calls. ---- */

/* The sound cell at that address with that time of adding, or NULL. */
const struct jscope_cell *live_read_cell(struct live *live, const struct live_scope *scope,
                                         uint64_t address, uint64_t added);

struct live_scan {
    /* Gets each cell that had been added by `time`. `removed` is 0 if it was live then. */
    void (*visit)(struct live_scan *scan, const struct jscope_cell *cell, uint64_t address,
                  uint64_t removed);
    void *context;

    /* The moment that the scan describes; set before the first visit. */
    uint64_t changes, time;
    uint64_t missed; /* functions that were live then, but gone before the scan reached them */
};

/* False if the scope has closed. */
bool live_scan(struct live *live, struct live_scope *scope, struct live_scan *scan);

/* Whether a change can have happened at that time. */
bool live_time_is_plausible(const struct live *live, uint64_t time);

#endif
