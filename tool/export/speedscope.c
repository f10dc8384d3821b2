/* speedscope's own format (https://www.speedscope.app/file-format-schema.json), with one sampled
 * profile for each thread. It has no place for tiers, so frames keep the runtime's own names.
 *
 * Each entry spells out its whole stack. So that a long recording stays small, an entry may stand
 * for several samples with one stack, and then has their weight. */
#include "export/export.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/message.h"
#include "base/number.h"

enum {
    PLAIN_FRAMES = 2000000, /* about 8 MB; up to here each sample has its own entry */
    MOST_REPEATS = 4        /* of the distinct stacks, where those alone take more */
};

struct entry {
    uint32_t node;
    uint64_t weight;
};

struct merger {
    const struct call_tree *tree;
    size_t slice;     /* equal stacks merge within so many samples, and in runs; 0 merges none */
    uint32_t *depths; /* by node */
    size_t *places;   /* by node: its newest entry, which may be another thread's */
    VEC(struct entry) entries;
};

/* ---- Merging ---- */

static void merge_thread(struct merger *merger, const struct call_tree_thread *thread)
{
    const struct call_tree *tree = merger->tree;
    merger->entries.count = 0;
    size_t first = 0, left = 0; /* the slice's first entry, and its samples that are to come */
    for (size_t i = 0; i < thread->samples.count; i++, left--) {
        const struct profile_sample *sample =
            &tree->profile->samples.items[thread->samples.items[i]];
        uint32_t node = tree->node_of_stack[sample->stack];
        size_t count = merger->entries.count, place = merger->places[node];
        if (left == 0) {
            first = count && merger->slice ? count - 1 : count;
            left = number_max(merger->slice, 1);
        }
        if (place >= first && place < count && merger->entries.items[place].node == node) {
            merger->entries.items[place].weight += sample->weight;
        } else {
            merger->places[node] = count;
            *vec_push(&merger->entries) = (struct entry){node, sample->weight};
        }
    }
}

static uint64_t count_frames(struct merger *merger, size_t slice)
{
    uint64_t count = 0;
    merger->slice = slice;
    for (size_t i = 0; i < merger->tree->threads.count; i++) {
        merge_thread(merger, &merger->tree->threads.items[i]);
        for (size_t j = 0; j < merger->entries.count; j++)
            count += merger->depths[merger->entries.items[j].node];
    }
    return count;
}

/* Leaves the merger at the finest slice that is small enough. */
static void choose_slice(struct merger *merger)
{
    const struct call_tree *tree = merger->tree;
    for (size_t i = 0; i < tree->nodes.count; i++) {
        uint32_t caller = tree->nodes.items[i].caller;
        merger->depths[i] = caller == PROFILE_NONE ? 1 : merger->depths[caller] + 1;
    }
    if (count_frames(merger, 0) <= PLAIN_FRAMES)
        return;
    uint64_t most = number_max(PLAIN_FRAMES, MOST_REPEATS * count_frames(merger, SIZE_MAX));
    for (size_t slice = 1; count_frames(merger, slice) > most;)
        slice *= 4;
    if (merger->slice > 1)
        message_note(
            "equal stacks are merged within each %zu samples, which only speedscope's Time "
            "Order view shows; for finer time, choose a span with --time",
            merger->slice);
}

/* ---- Writing ---- */

static void put_frames(struct json *json, const struct call_tree *tree)
{
    json_begin_array(json, "frames");
    for (size_t i = 0; i < tree->frames.count; i++) {
        const struct profile_function *function = call_tree_function(tree, i);
        const char *file = function->file ? function->file : function->module;
        json_begin_object(json, NULL);
        json_name(json, "name", call_tree_symbol(tree, i)->name);
        if (file)
            json_name(json, "file", file);
        if (function->line)
            json_integer(json, "line", function->line);
        if (function->column)
            json_integer(json, "col", function->column);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_stacks(struct json *json, const struct merger *merger)
{
    struct call_tree_path path = {0};
    json_begin_array(json, "samples");
    for (size_t i = 0; i < merger->entries.count; i++) {
        call_tree_trace(merger->tree, merger->entries.items[i].node, &path);
        json_begin_array(json, NULL);
        for (size_t depth = path.frames.count; depth-- > 0;)
            json_integer(json, NULL, path.frames.items[depth]);
        json_end_array(json);
    }
    json_end_array(json);
    free(path.frames.items);
}

static void put_thread(struct json *json, const struct export_profile *input, struct merger *merger,
                       const struct call_tree_thread *thread)
{
    const struct call_tree *tree = &input->tree;
    char *label = call_tree_thread_label(tree, thread);
    json_begin_object(json, NULL);
    json_string(json, "type", "sampled");
    json_name(json, "name", label);
    json_string(json, "unit", input->event->counts_time ? "nanoseconds" : "none");
    merge_thread(merger, thread);
    put_stacks(json, merger);

    double total = 0;
    json_begin_array(json, "weights");
    for (size_t i = 0; i < merger->entries.count; i++) {
        uint64_t weight = merger->entries.items[i].weight;
        json_integer(json, NULL, (int64_t)(weight & INT64_MAX));
        total += (double)weight;
    }
    json_end_array(json);
    json_integer(json, "startValue", 0);
    json_real(json, "endValue", total);
    json_end_object(json);
    free(label);
}

void export_speedscope(FILE *out, const struct export_profile *input)
{
    const struct call_tree *tree = &input->tree;
    struct merger merger = {.tree = tree,
                            .depths = xcalloc(tree->nodes.count, sizeof *merger.depths),
                            .places = xcalloc(tree->nodes.count, sizeof *merger.places)};
    choose_slice(&merger);
    struct json json = {.out = out};
    json_begin_object(&json, NULL);
    json_string(&json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_string(&json, "exporter", "jitscope");
    json_name(&json, "name", call_tree_title(tree));
    json_begin_object(&json, "shared");
    put_frames(&json, tree);
    json_end_object(&json);
    json_begin_array(&json, "profiles");
    for (size_t i = 0; i < tree->threads.count; i++)
        put_thread(&json, input, &merger, &tree->threads.items[i]);
    json_end_array(&json);
    json_end_object(&json);
    putc('\n', out);
    free(merger.entries.items);
    free(merger.places);
    free(merger.depths);
}
