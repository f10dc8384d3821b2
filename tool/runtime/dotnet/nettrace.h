/* Splits the stream of an EventPipe session into events. It is version 4 of "NetTrace File Format",
 * in microsoft/perfview. */
#ifndef TOOL_RUNTIME_DOTNET_NETTRACE_H
#define TOOL_RUNTIME_DOTNET_NETTRACE_H

#include "base/number_map.h"
#include "runtime/dotnet/bytes.h"

#define RUNTIME_PROVIDER "Microsoft-Windows-DotNETRuntime"

enum nettrace_provider {
    PROVIDER_OTHER,
    PROVIDER_RUNTIME,
    PROVIDER_RUNDOWN
};

/* Only one thread's events are in order of time. */
struct nettrace_event {
    enum nettrace_provider provider;
    uint32_t id;
    uint64_t thread, time; /* the process's CLOCK_MONOTONIC */
    struct bytes payload;
};

enum nettrace_state {
    NETTRACE_UNSTARTED,
    NETTRACE_OPEN,
    NETTRACE_ENDED,
    NETTRACE_DAMAGED
};

/* Zero but for `take` and `context` at first. */
struct nettrace {
    void (*take)(void *context, const struct nettrace_event *event);
    void *context;
    enum nettrace_state state;
    uint64_t start_time; /* 0 until it is known */

    VEC(uint8_t) pending; /* the start of an object */
    uint64_t offset;      /* of that, in the stream */
    struct number_map types;
};

/* Takes the next bytes, which may end anywhere. */
void nettrace_feed(struct nettrace *stream, const void *data, size_t size);
void nettrace_free(struct nettrace *stream);

/* Takes a UTF-16 text and its NUL. The caller frees the result, which is UTF-8. */
char *nettrace_text(struct bytes *in);

#endif
