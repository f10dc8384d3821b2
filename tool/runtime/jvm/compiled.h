/* Names the frames of compiled methods, with what was inlined into them. */
#ifndef TOOL_RUNTIME_JVM_COMPILED_H
#define TOOL_RUNTIME_JVM_COMPILED_H

#include "runtime/jvm/blobs.h"
#include "runtime/jvm/methods.h"
#include "runtime/reader.h"

struct jvm_namer {
    const struct jvm *jvm;
    struct jvm_methods *methods;
    struct code_log *log;
};

/* Whether the compiler recorded a call or a safepoint there. The frame is then complete. */
bool jvm_compiled_has_site(const struct jvm *jvm, struct jvm_blob *blob, uint64_t pc);

/* Pushes the frames for the walk's machine frame. False, with none pushed, if a method of it
 * cannot be read. */
bool jvm_compiled_push(const struct jvm_namer *namer, struct jvm_blob *blob, struct walk *walk);

#endif
