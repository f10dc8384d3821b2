/* Loads our agent into a running JVM, which then keeps a registry that can be read from outside. */
#ifndef TOOL_RUNTIME_JVM_ATTACH_H
#define TOOL_RUNTIME_JVM_ATTACH_H

#include <stdbool.h>
#include <sys/types.h>

/* Does nothing, silently, unless the process is a JVM without the agent. Otherwise it says on
 * standard error what it did, or why it could not. Gives true if it has loaded the agent; all code
 * compiled so far is then in the registry. The agent opens no output, and stays until the JVM ends.
 *
 * Call it before sampling or tracing begins: it waits for the JVM, which must be free to run. */
bool jvm_attach(pid_t pid);

#endif
