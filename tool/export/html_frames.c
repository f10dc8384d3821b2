#include "export/html_frames.h"

#include <stdlib.h>
#include <string.h>

#include "export/html_block.h"
#include "native/native.h"

uint32_t html_frames_function(struct html_frames *frames, const struct profile_function *function)
{
    if (!number_map_get(&frames->function_numbers, (uintptr_t)function)) {
        *vec_push(&frames->functions) = function;
        number_map_set(&frames->function_numbers, (uintptr_t)function, frames->functions.count);
    }
    return (uint32_t)number_map_get(&frames->function_numbers, (uintptr_t)function) - 1;
}

static void add_line(struct html_frames *frames, const struct profile_frame *frame,
                     const struct profile_function *function, struct html_frame *row)
{
    struct native_line own = {.file = frame->file, .line = frame->line};
    if (!own.file && frame->image && !frame->inlined) {
        struct native_line levels[NATIVE_INLINE_MAX];
        size_t count = native_lines_at(frame->image, frame->offset, levels);
        own = count ? levels[count - 1] : own;
    }
    if (!own.file || !own.line)
        return;
    uint32_t source = html_sources_find(frames->sources, own.file, frame->process, frame->code);
    html_sources_keep(frames->sources, source, own.line);
    if (function->line && function->file && strcmp(function->file, own.file) == 0)
        html_sources_keep(frames->sources, source, function->line);
    row->source = source;
    row->line = own.line;
}

static void add_listing(const struct html_frames *frames, uint32_t id, struct html_frame *row)
{
    const struct annotator *annotator = frames->sources->annotator;
    const struct annotation_target *target = annotator_target_of(annotator, id);
    size_t count;
    uint32_t listing =
        target ? frames->listings[target - annotator_targets(annotator, &count)] : PROFILE_NONE;
    if (listing == PROFILE_NONE)
        return;
    row->listing = listing;
    row->offset = (int64_t)(frames->tree->profile->frames.items[id].address - target->address);
}

uint32_t html_frames_add(struct html_frames *frames, const struct profile *profile, uint32_t frame,
                         const struct profile_function *function)
{
    const struct profile_symbol *symbol =
        &profile->symbols.items[profile->frames.items[frame].symbol];
    const char *tier = symbol->role == ROLE_WAITING ? activity_names[ACTIVITY_WAITING]
                                                    : profile->tiers.items[symbol->tier];
    struct html_frame row = {
        .function = html_frames_function(frames, function),
        .category = call_tree_category(frames->tree, tier, strlen(tier), symbol->kind),
        .source = -1,
        .listing = -1,
    };
    if (profile == frames->tree->profile) {
        add_line(frames, &profile->frames.items[frame], function, &row);
        add_listing(frames, frame, &row);
    }
    uint64_t hash = hash_bytes(0, &row, sizeof row);
    struct index_probe probe = index_probe(&frames->index, hash);
    for (uint32_t id; index_next(&probe, &id);)
        if (memcmp(&frames->all.items[id], &row, sizeof row) == 0)
            return id;
    index_add(&frames->index, hash, (uint32_t)frames->all.count);
    *vec_push(&frames->all) = row;
    return (uint32_t)frames->all.count - 1;
}

void html_frames_write_functions(const struct html_frames *frames, struct json *json)
{
    struct interner files = {0};
    json_begin_array(json, "functions");
    for (size_t i = 0; i < frames->functions.count; i++) {
        const struct profile_function *function = frames->functions.items[i];
        const char *file = function->file ? function->file : function->module;
        json_begin_array(json, NULL);
        json_name(json, NULL, function->name);
        json_integer(json, NULL, intern_id(&files, file ? file : "", SIZE_MAX));
        json_integer(json, NULL, function->line);
        json_end_array(json);
    }
    json_end_array(json);
    html_put_texts(json, "files", &files);
    interner_free(&files);
}

void html_frames_write(const struct html_frames *frames, struct json *json)
{
    static const char *const names[] = {"function", "category", "source", "line",
                                        "listing",  "offset",   NULL};
    html_put_columns(json, "frames", names, frames->all.items, frames->all.count);
}

void html_frames_free(struct html_frames *frames)
{
    free(frames->functions.items);
    free(frames->all.items);
    number_map_free(&frames->function_numbers);
    index_free(&frames->index);
}
