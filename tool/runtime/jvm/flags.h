/* The JVM's -XX options that the reader depends on. */
#ifndef TOOL_RUNTIME_JVM_FLAGS_H
#define TOOL_RUNTIME_JVM_FLAGS_H

#include "runtime/jvm/layout.h"

struct jvm_flags {
    bool compressed_oops, compressed_classes, compact_headers, zgc;
    uint64_t positions_row; /* DebugNonSafepoints' row in the table of flags, or 0 */
};

struct jvm_flags jvm_read_flags(const struct jvm *jvm);

/* Changes DebugNonSafepoints, with which the compilers keep a position for all instructions and
 * not only for calls and safepoints. The code that they generate is the same. This is the reader's
 * only write. False if the flag had that value, was set by the user, or cannot be written. */
bool jvm_keep_positions(const struct jvm *jvm, const struct jvm_flags *flags, bool on);

#endif
