/* The Python stack of a sample whose thread was not stopped: one in the kernel, or in a process
 * that a debugger traces. It is read some milliseconds late, when it may be another. */
#ifndef TOOL_RUNTIME_PYTHON_LATE_H
#define TOOL_RUNTIME_PYTHON_LATE_H

#include "runtime/python/evaluator.h"
#include "runtime/python/stack.h"

/* False unless the stack agrees with all that the sample itself shows. That is good evidence for
 * the innermost function and for the depth, but no proof of the callers. */
bool python_read_late(struct python_stack_reader *reader, struct python_evaluator *evaluator,
                      const struct memory *memory, const struct walk *walk,
                      struct python_stack *stack, size_t capacity);

#endif
