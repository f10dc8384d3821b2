/* A small process of our own that holds the sessions with a runtime, and passes their streams on.
 *
 * The runtime writes to its socket while it holds locks, and at its exit. If the recorder read the
 * socket, suspending the recorder would soon block the program. The relay is outside our job, so it
 * goes on reading; when the recorder is killed, or falls too far behind, it ends the sessions. It
 * also does all the waiting for a runtime that is starting or stopped. */
#ifndef TOOL_RUNTIME_DOTNET_RELAY_H
#define TOOL_RUNTIME_DOTNET_RELAY_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum relay_channel {
    RELAY_LIVE,
    RELAY_RUNDOWN,
    RELAY_PROBLEM /* a text with its NUL: why there will be no names, or no more */
};

/* A size of 0 ends the rundown. */
typedef void relay_fn(void *context, enum relay_channel channel, const void *bytes, size_t size);

struct relay {
    pid_t pid;
    int socket; /* -1 once the relay has ended */
};

/* `version` is the runtime's. False, with errno, if it cannot start. */
bool relay_start(struct relay *relay, pid_t target, unsigned version);

/* Takes what has come, without waiting. False if nothing had. */
bool relay_poll(struct relay *relay, relay_fn *take, void *context);

/* Ends the sessions, and takes the rest. A runtime that stays silent is left after 5 seconds. */
void relay_finish(struct relay *relay, relay_fn *take, void *context);

#endif
