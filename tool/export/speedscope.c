/* speedscope's own format (https://www.speedscope.app/file-format-schema.json), with one sampled
 * profile for each thread. It has no place for tiers, so frames keep the runtime's own names. */
#include "export/export.h"

#include <stdlib.h>

#include "base/json.h"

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

static void put_stacks(struct json *json, const struct call_tree *tree,
                       const struct call_tree_thread *thread)
{
    struct call_tree_path path = {0};
    json_begin_array(json, "samples");
    for (size_t i = 0; i < thread->samples.count; i++) {
        uint32_t stack = tree->profile->samples.items[thread->samples.items[i]].stack;
        call_tree_trace(tree, tree->node_of_stack[stack], &path);
        json_begin_array(json, NULL);
        for (size_t depth = path.frames.count; depth-- > 0;)
            json_integer(json, NULL, path.frames.items[depth]);
        json_end_array(json);
    }
    json_end_array(json);
    free(path.frames.items);
}

static void put_thread(struct json *json, const struct export_profile *input,
                       const struct call_tree_thread *thread)
{
    const struct call_tree *tree = &input->tree;
    char *label = call_tree_thread_label(tree, thread);
    json_begin_object(json, NULL);
    json_string(json, "type", "sampled");
    json_name(json, "name", label);
    json_string(json, "unit", input->event->counts_time ? "nanoseconds" : "none");
    put_stacks(json, tree, thread);

    double total = 0;
    json_begin_array(json, "weights");
    for (size_t i = 0; i < thread->samples.count; i++) {
        uint64_t weight = tree->profile->samples.items[thread->samples.items[i]].weight;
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
        put_thread(&json, input, &tree->threads.items[i]);
    json_end_array(&json);
    json_end_object(&json);
    putc('\n', out);
}
