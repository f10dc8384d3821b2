#include "export/html_view.h"

#include <stdlib.h>

#include "export/html_block.h"
#include "view/comparison.h"
#include "view/pairing.h"

struct stack_row {
    int64_t frame, back; /* its caller lies so many rows back; 0 if it has none */
};

struct sample_row {
    int64_t step, stack, weight, thread, activity;
};

struct view_writer {
    struct html_frames *frames;
    VEC(struct stack_row) stacks;
    struct number_map numbers; /* a caller and a frame -> the stack, plus one */
};

/* For each function of a profile, the one that it is shown as. */
typedef const struct profile_function **function_map;

/* What `diff` takes for one function is shown as one, under its newest name and place. */
static void pair_functions(const struct page_input *input, function_map maps[SIDES])
{
    struct profile *profiles[SIDES] = {input->base.profile, input->own.profile};
    struct summary summaries[SIDES];
    uint32_t *numbers[SIDES];
    for (size_t side = 0; side < SIDES; side++)
        summaries[side] = summary_make(profiles[side], &(struct summary_options){0});
    function_map shown = xcalloc(pairing_number_rows(summaries, SIDES, 1, numbers), sizeof(*shown));
    for (size_t side = SIDES; side-- > 0;) {
        maps[side] = xcalloc(profiles[side]->functions.count, sizeof *maps[side]);
        for (size_t i = 0; i < summaries[side].rows.count; i++) {
            const struct profile_function *function = summaries[side].rows.items[i].function;
            if (!shown[numbers[side][i]])
                shown[numbers[side][i]] = function;
            maps[side][function - profiles[side]->functions.items] = shown[numbers[side][i]];
        }
        free(numbers[side]);
        summary_free(&summaries[side]);
    }
    free(shown);
}

static uint32_t add_stack(struct view_writer *writer, uint32_t caller, uint32_t frame)
{
    uint64_t key = (uint64_t)caller << 32 | frame, known = number_map_get(&writer->numbers, key);
    if (known)
        return (uint32_t)known - 1;
    uint32_t id = (uint32_t)writer->stacks.count;
    *vec_push(&writer->stacks) =
        (struct stack_row){frame, caller == PROFILE_NONE ? 0 : id - caller};
    number_map_set(&writer->numbers, key, id + 1);
    return id;
}

/* Gives the row of each stack that the profile's samples use. The caller frees them. */
static uint32_t *add_stacks(struct view_writer *writer, const struct profile *profile,
                            function_map shown)
{
    bool *used = profile_used_stacks(profile);
    uint32_t *rows = call_tree_new_map(profile->stacks.count);
    uint32_t *frames = call_tree_new_map(profile->frames.count);
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        struct profile_stack stack = profile->stacks.items[i];
        if (!used[i])
            continue;
        uint32_t function = profile_stack_symbol(profile, i)->function;
        if (frames[stack.frame] == PROFILE_NONE)
            frames[stack.frame] =
                html_frames_add(writer->frames, profile, stack.frame,
                                shown ? shown[function] : &profile->functions.items[function]);
        rows[i] =
            add_stack(writer, stack.caller == PROFILE_NONE ? PROFILE_NONE : rows[stack.caller],
                      frames[stack.frame]);
    }
    free(frames);
    free(used);
    return rows;
}

static struct sample_row *make_samples(struct view_writer *writer, const struct profile *profile,
                                       function_map shown)
{
    uint32_t *stacks = add_stacks(writer, profile, shown);
    struct sample_row *rows = xcalloc(profile->samples.count, sizeof *rows);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        rows[i] = (struct sample_row){
            .stack = stacks[sample->stack],
            .weight = sample->weight > INT64_MAX ? INT64_MAX : (int64_t)sample->weight,
            .activity = sample->activity};
    }
    free(stacks);
    return rows;
}

/* The base has neither: its samples belong to no time and no thread of the page. */
static void add_times_and_threads(const struct call_tree *tree, uint64_t tick,
                                  struct sample_row *rows)
{
    const struct profile *profile = tree->profile;
    uint32_t *threads = call_tree_new_map(profile->threads.count);
    for (uint32_t i = 0; i < tree->threads.count; i++)
        threads[tree->threads.items[i].thread] = i;
    uint64_t last = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint64_t now = call_tree_elapsed(tree, profile->samples.items[i].time) / tick;
        rows[i].step = now > last ? (int64_t)(now - last) : 0;
        rows[i].thread = threads[profile->samples.items[i].thread];
        last += (uint64_t)rows[i].step;
    }
    free(threads);
}

void html_view_write(struct json *json, struct html_frames *frames, const struct page_input *input,
                     size_t view, uint64_t tick)
{
    static const char *const sample_names[] = {"step",   "stack",    "weight",
                                               "thread", "activity", NULL};
    static const char *const stack_names[] = {"frame", "back", NULL};
    struct profile *own = input->own.profile, *base = input->base.profile;
    struct view_writer writer = {.frames = frames};
    function_map shown[SIDES] = {0};
    page_use_samples(own, input->own.views[view]);
    if (base) {
        page_use_samples(base, input->base.views[view]);
        pair_functions(input, shown);
    }

    struct sample_row *rows = make_samples(&writer, own, shown[SIDE_NEW]);
    add_times_and_threads(frames->tree, tick, rows);
    html_put_columns(json, "samples", sample_names, rows, own->samples.count);
    free(rows);
    if (base) {
        rows = make_samples(&writer, base, shown[SIDE_OLD]);
        html_put_columns(json, "base", sample_names, rows, base->samples.count);
        free(rows);
    }
    html_put_columns(json, "stacks", stack_names, writer.stacks.items, writer.stacks.count);

    free(shown[SIDE_OLD]);
    free(shown[SIDE_NEW]);
    free(writer.stacks.items);
    number_map_free(&writer.numbers);
}
