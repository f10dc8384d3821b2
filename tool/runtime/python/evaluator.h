/* Recognises the evaluator's machine frames, and steps over the code that CPython generates. */
#ifndef TOOL_RUNTIME_PYTHON_EVALUATOR_H
#define TOOL_RUNTIME_PYTHON_EVALUATOR_H

#include "base/number_map.h"
#include "runtime/python/layout.h"
#include "runtime/reader.h"

/* Stands in a walk for a frame of CPython's JIT, until the Python frames are merged in. */
#define PYTHON_JIT_FRAME ((uint64_t)1)

struct python_evaluator {
    int minor;
    struct python_span text;       /* of the whole interpreter */
    VEC(struct python_span) parts; /* a compiler moves the cold code elsewhere */
    struct number_map call_sites;  /* which were seen to call it */

    /* The registers of its innermost frame in the sample in hand. */
    bool has_registers;
    uint64_t registers[WALK_REGISTERS];
};

void python_evaluator_init(struct python_evaluator *evaluator, struct module *module, int minor);
void python_evaluator_free(struct python_evaluator *evaluator);

/* Whether a frame of the walk is the evaluator's. */
bool python_evaluator_at(struct python_evaluator *evaluator, const struct walk *walk, size_t index);

/* The first such frame from `index` on, or else the count of frames. */
size_t python_evaluator_next(struct python_evaluator *evaluator, const struct walk *walk,
                             size_t index);

/* Is to see each frame of a walk. Steps over those of the JIT and the trampolines of `-X perf`. */
enum walk_step python_evaluator_step(struct python_evaluator *evaluator,
                                     const struct memory *memory, struct walk *walk);

#endif
