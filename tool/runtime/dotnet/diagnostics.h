/* Commands over a process's diagnostics socket: see "Diagnostic IPC Protocol", in
 * dotnet/diagnostics. Each takes a connection of its own. Calls may block. */
#ifndef TOOL_RUNTIME_DOTNET_DIAGNOSTICS_H
#define TOOL_RUNTIME_DOTNET_DIAGNOSTICS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A connection to the process itself, whoever else has made a socket of its name; or -1, with
 * errno. ESRCH means that the process has ended. */
int diagnostics_connect(pid_t pid);

/* Asks for an EventPipe session, whose stream follows the reply. One with no keywords sends a
 * rundown of all code when it is stopped. `version` is the runtime's. */
bool diagnostics_start(int connection, unsigned version, uint64_t keywords);

/* False if the runtime refused. */
bool diagnostics_reply(int connection, uint64_t *session);

/* The session's stream then ends. The reply comes only once all of the stream has been read. */
bool diagnostics_stop(int connection, uint64_t session);

#endif
