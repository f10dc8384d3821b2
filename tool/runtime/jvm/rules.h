/* How to find the caller of code whose frame may be half built, half gone or absent. */
#ifndef TOOL_RUNTIME_JVM_RULES_H
#define TOOL_RUNTIME_JVM_RULES_H

#include "runtime/jvm/blobs.h"
#include "runtime/jvm/lookahead.h"

enum jvm_rule_kind {
    JVM_RULE_NONE, /* in the interpreter: fp points to its frame */
    JVM_RULE_CALLER,
    JVM_RULE_ENTERING /* the same, where the interpreter is about to build a frame */
};

struct jvm_rule {
    enum jvm_rule_kind kind;
    struct term pc, sp, fp; /* the caller's */
};

enum {
    JVM_CACHED_RULES = 4096
};

/* Zero is empty. */
struct jvm_rules {
    struct {
        uint64_t pc, serial;
        struct jvm_rule rule;
    } slots[JVM_CACHED_RULES];
};

/* The rule for a complete frame, which ends that many bytes above a register. */
struct jvm_rule jvm_rule_for_frame(enum walk_register base, uint64_t frame_bytes);

/* The rule for the walk's frame, which is in the blob. */
struct jvm_rule jvm_rules_find(struct jvm_rules *rules, const struct memory *memory,
                               const struct jvm_blob *blob, struct walk *walk);

#endif
