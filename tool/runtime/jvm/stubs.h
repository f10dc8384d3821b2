/* Names the JVM's own generated code. */
#ifndef TOOL_RUNTIME_JVM_STUBS_H
#define TOOL_RUNTIME_JVM_STUBS_H

#include "jitfiles/code_log.h"
#include "runtime/jvm/blobs.h"

/* Logs the stub of the blob that covers the address, unless it has been logged. */
void jvm_stub_log(const struct jvm *jvm, struct code_log *log, struct jvm_blob *blob,
                  uint64_t address);

#endif
