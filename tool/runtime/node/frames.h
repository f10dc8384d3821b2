/* Walks V8's frames on x86-64.
 *
 * They are on the thread's own stack, between those of C++, and are chained by rbp. Below the saved
 * rbp, a JavaScript frame of any tier has:
 *
 *     rbp -  8   its context
 *     rbp - 16   its closure
 *     rbp - 24   the count of arguments
 *     rbp - 32   its bytecode (Ignition and Sparkplug)
 *     rbp - 40   the offset in the bytecode at its last call (Ignition)
 *
 * Compiled code is known by its address: the object that holds it starts just before it, and leads
 * to the function, its source positions and what it inlined. So the frame is not needed.
 *
 * All interpreted frames return into one builtin, the interpreter's trampoline, which calls the
 * handler of the first bytecode; handlers then jump from one to the next, with the offset in r9.
 * Handlers and other builtins build a frame only on paths that call. Elsewhere rbp is still their
 * caller's, and following it would skip that caller, so their instructions are followed to find the
 * return address. The same holds in the prologues and epilogues of compiled code. */
#ifndef TOOL_RUNTIME_NODE_FRAMES_H
#define TOOL_RUNTIME_NODE_FRAMES_H

#include "runtime/node/builtins.h"
#include "runtime/reader.h"

struct v8_frames;

/* Takes over the builtins. No copy of them is looked for in `text`, the rest of V8's own code. */
struct v8_frames *v8_frames_new(struct reader_process *process, const struct v8_layout *layout,
                                const struct v8_builtins *builtins, struct range text);

/* As a runtime_reader's. */
void v8_frames_tick(void *state);
enum walk_step v8_frames_step(void *state, struct walk *walk);
void v8_frames_close(void *state);

#endif
