/* Loads our agent into a running JVM, which then keeps a registry that can be read from outside. */
#ifndef TOOL_RUNTIME_JVM_ATTACH_H
#define TOOL_RUNTIME_JVM_ATTACH_H

#include "runtime/runtime.h"

#define JVM_ADAPTER "libjitscope_jvmti.so"

/* Once the agent is loaded, all code compiled so far is in the registry. The agent opens no output,
 * and stays until the JVM ends. */
extern const struct runtime_agent jvm_agent;

#endif
