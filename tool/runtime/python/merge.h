/* Puts each run of Python frames in place of the evaluator's frame that runs it. */
#ifndef TOOL_RUNTIME_PYTHON_MERGE_H
#define TOOL_RUNTIME_PYTHON_MERGE_H

#include "runtime/python/evaluator.h"
#include "runtime/python/stack.h"

/* `exact` means that the stack was read at the sample, while the thread was stopped. */
void python_merge(struct python_evaluator *evaluator, struct code_log *log,
                  const struct python_stack *stack, bool exact, struct walk *walk);

/* For a sample whose Python stack is not known: says so in place of the evaluator's frames. */
void python_merge_unknown(struct python_evaluator *evaluator, struct code_log *log,
                          struct walk *walk);

#endif
