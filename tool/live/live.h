/* Reads the scopes of a running process from outside, without stopping it (docs/attach.md).
 * Nothing that is read is trusted. Warnings go to standard error, each of them once. */
#ifndef TOOL_LIVE_LIVE_H
#define TOOL_LIVE_LIVE_H

#include <sys/types.h>

#include "format/compiler_event.h"
#include "format/live.h"
#include "model/code.h"
#include "model/readings.h"

typedef VEC(uint64_t) live_addresses;

/* The host, that is the process which embeds the library; or a test's stand-in for one. */
struct live_host {
    pid_t pid;
    int64_t clock_lead; /* how far its CLOCK_MONOTONIC is ahead of ours */
    /* True only if all of the bytes were read. */
    bool (*read)(struct live_host *host, uint64_t address, void *into, size_t size);
    /* For each copy of the library, the address of the pointer to its list of scopes. */
    const live_addresses *(*anchors)(struct live_host *host);
    bool (*has_ended)(const struct live_host *host); /* thread-safe */
    void (*close)(struct live_host *host);
};

/* Gives NULL with errno, which live_explain puts into words that the caller frees. */
struct live_host *live_host_open(pid_t pid);
char *live_explain(pid_t pid, int error);

struct live;

/* Takes over the host, and finds its scopes. */
struct live *live_new(struct live_host *host);

/* The same for a process that must have the library. Says why and gives NULL on failure. */
struct live *live_attach(pid_t pid);

/* Takes NULL too. */
void live_free(struct live *live);

struct live_host *live_host_of(const struct live *live);
size_t live_scope_count(const struct live *live); /* as of the last snapshot or search */

/* Whether damage or an unknown layout has kept something from being read. */
bool live_had_trouble(const struct live *live);

/* ---- Snapshots. Each is false if the process has ended, and its result is then of no use. ---- */

/* Loads the code that is live, as each scope had it at one moment. */
bool live_read_code(struct live *live, struct code_table *table);

/* Appends every counter. */
bool live_read_counters(struct live *live, struct readings *readings);

/* ---- Following ---- */

/* Valid only during the callback. Within a scope, adds and removals come in order of time. */
struct live_event {
    uint32_t scope;   /* a number that no other scope of this reader has */
    uint32_t machine; /* an ELF machine */
    uint32_t detail;  /* the enum jitscope_detail that the scope's outputs get */
    enum {
        LIVE_ADD,
        LIVE_REMOVE,         /* of code; a move is a removal and an add */
        LIVE_PATCH,          /* of live code; it may be older than the events before it */
        LIVE_COMPILER_EVENT, /* it too may be older */
        LIVE_CLOSE           /* the scope's last event */
    } type;
    uint64_t time; /* on our clock */
    uint64_t start, length;
    const struct jscope_record
        *record; /* what is added: code, a source or an image. It has been checked. */
    const struct jscope_stored_event *stored; /* a compiler event, likewise */
};

typedef void live_event_fn(void *context, const struct live_event *event);

enum live_effort {
    LIVE_GENTLE,  /* may put off looking for new scopes and rescanning, to spare the host */
    LIVE_THOROUGH /* delivers all that is known by now */
};

/* Delivers the changes since the last call; the first call adds all that is live. It should come
 * every few tens of milliseconds. False once the process has ended. */
bool live_follow(struct live *live, enum live_effort effort, live_event_fn *callback,
                 void *context);

/* A live_event_fn whose context is a struct code_table. */
void live_fill_table(void *table, const struct live_event *event);

#endif
