/* Names Python frames in the recording, as CPython's own perf map would spell them. */
#ifndef TOOL_RUNTIME_PYTHON_FUNCTIONS_H
#define TOOL_RUNTIME_PYTHON_FUNCTIONS_H

#include "jitfiles/code_log.h"
#include "runtime/python/stack.h"

/* Only an exact frame gets a line. */
enum python_certainty {
    PYTHON_EXACT,
    PYTHON_NO_LINE,
    PYTHON_IN_JIT,
    PYTHON_APPROXIMATE
};

/* The made-up address of one frame of a stack. */
uint64_t python_position(struct code_log *log, int minor, const struct python_stack *stack,
                         uint32_t index, enum python_certainty certainty);

/* The same for Python frames that could not be read. */
uint64_t python_unknown_position(struct code_log *log);

#endif
