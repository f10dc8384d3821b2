#include "model/code_layers.h"

#include <stdlib.h>
#include <string.h>

#include "model/code_sort.h"

/* The state of a sweep from low addresses to high. */
struct sweep {
    const struct code_layer *layers;
    size_t *heap; /* of the layers that have begun, topmost first; ended ones leave lazily */
    size_t heap_size;
    const char *farthest_name; /* of the layer that reaches farthest */
    uint64_t farthest_end;
    uint64_t ambiguous_end;
};

static void heap_push(struct sweep *sweep, size_t layer)
{
    size_t at = sweep->heap_size++;
    for (; at > 0 && sweep->heap[(at - 1) / 2] < layer; at = (at - 1) / 2)
        sweep->heap[at] = sweep->heap[(at - 1) / 2];
    sweep->heap[at] = layer;
}

static void heap_pop(struct sweep *sweep)
{
    size_t last = sweep->heap[--sweep->heap_size], at = 0;
    for (size_t child = 1; child < sweep->heap_size; at = child, child = 2 * at + 1) {
        if (child + 1 < sweep->heap_size && sweep->heap[child + 1] > sweep->heap[child])
            child++;
        if (sweep->heap[child] < last)
            break;
        sweep->heap[at] = sweep->heap[child];
    }
    sweep->heap[at] = last;
}

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Two names cover an address exactly if a layer shared it with the farthest-reaching one. */
static void note_names(struct sweep *sweep, const struct code_layer *layer)
{
    const char *name = layer->code ? layer->code->name : "";
    uint64_t shared_end = layer->ambiguous ? layer->end : least(layer->end, sweep->farthest_end);
    if (shared_end > layer->start && shared_end > sweep->ambiguous_end &&
        (layer->ambiguous || strcmp(name, sweep->farthest_name) != 0))
        sweep->ambiguous_end = shared_end;
    if (layer->end > sweep->farthest_end) {
        sweep->farthest_end = layer->end;
        sweep->farthest_name = name;
    }
}

static void begin_layer(struct sweep *sweep, size_t number)
{
    const struct code_layer *layer = &sweep->layers[number];
    note_names(sweep, layer);
    bool hidden = sweep->heap_size > 0 && sweep->heap[0] > number &&
                  sweep->layers[sweep->heap[0]].end >= layer->end;
    if (!hidden)
        heap_push(sweep, number);
}

static void emit(code_layers *flat, struct code_layer part)
{
    struct code_layer *last = flat->count ? &flat->items[flat->count - 1] : NULL;
    if (last && last->end == part.start && last->code == part.code &&
        last->ambiguous == part.ambiguous)
        last->end = part.end;
    else if (part.code)
        *vec_push(flat) = part;
}

/* Emits what shows from `at` up to `limit`, where the next layer begins. */
static void sweep_to(struct sweep *sweep, uint64_t at, uint64_t limit, code_layers *flat)
{
    while (at < limit && sweep->heap_size > 0) {
        const struct code_layer *top = &sweep->layers[sweep->heap[0]];
        if (top->end <= at) {
            heap_pop(sweep);
            continue;
        }
        bool ambiguous = at < sweep->ambiguous_end;
        uint64_t end = least(least(top->end, limit), ambiguous ? sweep->ambiguous_end : limit);
        emit(flat, (struct code_layer){at, end, top->code, ambiguous});
        at = end;
    }
}

void code_layers_add(code_layers *layers, uint64_t start, uint64_t length, const struct code *code)
{
    if (start + length > start)
        *vec_push(layers) = (struct code_layer){start, start + length, code, false};
}

void code_layers_flatten(code_layers *layers)
{
    size_t count = layers->count;
    struct code_key *starts = xreallocarray(NULL, count, sizeof *starts);
    for (size_t i = 0; i < count; i++)
        starts[i] = (struct code_key){layers->items[i].start, i};
    code_sort(starts, count);

    struct sweep sweep = {.layers = layers->items, .farthest_name = ""};
    sweep.heap = xreallocarray(NULL, count, sizeof *sweep.heap);
    code_layers flat = {0};
    for (size_t i = 0; i < count; i++) {
        begin_layer(&sweep, starts[i].number);
        sweep_to(&sweep, starts[i].key, i + 1 < count ? starts[i + 1].key : UINT64_MAX, &flat);
    }
    free(sweep.heap);
    free(starts);
    free(layers->items);
    *layers = flat;
}

const struct code_layer *code_layers_find(const code_layers *layers, uint64_t address)
{
    size_t count = layers->count;
    const struct code_layer *layer = layers->items;
    if (count == 0 || address < layer->start || address >= layer[count - 1].end)
        return NULL;
    while (count > 1) {
        size_t half = count / 2;
        layer += layer[half].start <= address ? half : 0;
        count -= half;
    }
    return address < layer->end ? layer : NULL;
}
