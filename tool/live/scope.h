/* One scope of a running host. Times here are on the host's clock. */
#ifndef TOOL_LIVE_SCOPE_H
#define TOOL_LIVE_SCOPE_H

#include "base/clock.h"
#include "live/live.h"

#define LIVE_SECOND UINT64_C(1000000000)

struct live_scope {
    struct live_host *host;
    uint64_t address;
    struct jscope_live_scope header; /* as last read, with its texts terminated */
    char name[READING_SCOPE_SIZE];   /* no other open scope has it */
    uint32_t number;
    bool closed, told_damage, told_behind;
    VEC(uint64_t) buffer; /* for copies of its records */
};

static inline bool live_fetch(struct live_host *host, uint64_t address, void *into, size_t size)
{
    return host->read(host, address, into, size);
}

static inline uint64_t live_host_now(const struct live_host *host)
{
    return clock_now() + (uint64_t)host->clock_lead;
}

/* Whether a change can have happened at that time. */
bool live_time_is_plausible(const struct live_host *host, uint64_t time);

/* False if there is no scope at that address. */
bool live_read_header(struct live_host *host, uint64_t address, struct jscope_live_scope *header);

/* Reads the header again. False, for good, once the scope has closed. */
bool live_scope_refresh(struct live_scope *scope);

/* Warns once, unless the cause is only that the scope has closed. */
void live_tell_damage(struct live_scope *scope, const char *what);

#endif
