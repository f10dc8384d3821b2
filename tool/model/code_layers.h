/* Flattens ranges that lie on top of one another into the disjoint parts that show. */
#ifndef TOOL_MODEL_CODE_LAYERS_H
#define TOOL_MODEL_CODE_LAYERS_H

#include "base/memory.h"
#include "model/code.h"

struct code_layer {
    uint64_t start, end;
    const struct code *code; /* NULL hides what is below */
    bool ambiguous;          /* different names have covered it */
};

typedef VEC(struct code_layer) code_layers;

/* Ignores a range that is empty or wraps round. */
void code_layers_add(code_layers *layers, uint64_t start, uint64_t length, const struct code *code);

/* Later layers lie on top. Afterwards they are disjoint and in address order. */
void code_layers_flatten(code_layers *layers);

/* In flattened layers, the one that holds the address, or NULL. */
const struct code_layer *code_layers_find(const code_layers *layers, uint64_t address);

#endif
