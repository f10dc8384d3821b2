/* Steps through the machine frames of the JVM's generated code. */
#ifndef TOOL_RUNTIME_JVM_FRAMES_H
#define TOOL_RUNTIME_JVM_FRAMES_H

#include "runtime/jvm/layout.h"
#include "runtime/reader.h"

struct jvm_frames;

/* NULL if the JVM has no sound code cache. */
struct jvm_frames *jvm_frames_new(const struct jvm *jvm, struct code_log *log);
void jvm_frames_free(struct jvm_frames *frames);

enum walk_step jvm_frames_step(struct jvm_frames *frames, struct walk *walk);

#endif
