/* The Python stack of a sample whose thread was not stopped: one in the kernel, or in a process
 * that a debugger traces. There are two ways to it, and either may give another moment's stack: to
 * take that of a recent stop at the same instruction, or to read it some milliseconds late. */
#ifndef TOOL_RUNTIME_PYTHON_LATE_H
#define TOOL_RUNTIME_PYTHON_LATE_H

#include "runtime/python/evaluator.h"
#include "runtime/python/stack.h"

struct python_late;

struct python_late *python_late_new(const struct python_layout *layout);
void python_late_free(struct python_late *late);

/* Takes note of the `size` bytes of a stack that was read at a stop. */
void python_late_remember(struct python_late *late, pid_t tid, const struct python_stack *stack,
                          size_t size);

/* NULL unless a stack agrees with all that the sample itself shows. That is good evidence for the
 * innermost function and for the depth, but no proof of the callers. Lasts until the next call. */
const struct python_stack *python_late_find(struct python_late *late,
                                            struct python_evaluator *evaluator,
                                            const struct memory *memory, const struct walk *walk);

#endif
