/* Steps through the frames of managed code and stubs.
 *
 * Managed frames lie on the thread's own stack, among the native ones, and each is one method's:
 * the runtime does not say what it inlined. Frame pointers cannot be followed. An optimised method
 * may have none, and an OSR method, which takes over a running loop, builds its frame below the one
 * that it replaces. But all managed code has unwind data, which for OSR covers both frames. A
 * compiled method has it in memory (compiled.c), and a precompiled one in its assembly's file
 * (precompiled.c). P/Invoke needs nothing more, since its stubs are methods too.
 *
 * A `catch`, `finally` or filter is a funclet: code after the method's body, with a frame and
 * unwind data of its own. The runtime calls it during an exception, and else the body does.
 *
 * Stubs have no unwind data. They jump to their targets, so one is only ever the innermost frame,
 * and has pushed at most two words after the return address.
 *
 * Unwinding needs no names, which come later (methods.h). */
#ifndef TOOL_RUNTIME_DOTNET_FRAMES_H
#define TOOL_RUNTIME_DOTNET_FRAMES_H

#include "runtime/dotnet/methods.h"

struct frames;

struct frames *frames_new(struct images *images, struct methods *methods);
void frames_free(struct frames *frames);

/* As a reader's `tick` and `step`. */
void frames_expire(struct frames *frames);
enum walk_step frames_step(struct frames *frames, struct walk *walk);

#endif
