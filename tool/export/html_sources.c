#include "export/html_sources.h"

#include <stdlib.h>

#include "base/number.h"

enum {
    NEARBY_LINES = 10 /* as in html/source.js */
};

uint32_t html_sources_find(struct html_sources *sources, const char *path, uint32_t process,
                           const struct code *code)
{
    struct html_source source = {
        .path = intern(&sources->paths, path),
        .reader = {.process = process,
                   .code = code,
                   .table = sources->profile->processes.items[process].code}};
    /* The annotator reads each text once, so the address of its first line tells which it is. */
    const char *text = annotator_source_line(sources->annotator, &source.reader, path, 1);
    uint64_t key = hash_word((uintptr_t)source.path, (uintptr_t)text);
    if (!number_map_get(&sources->numbers, key)) {
        *vec_push(&sources->all) = source;
        number_map_set(&sources->numbers, key, sources->all.count);
    }
    return (uint32_t)number_map_get(&sources->numbers, key) - 1;
}

void html_sources_keep(struct html_sources *sources, uint32_t source, uint32_t line)
{
    *vec_push(&sources->all.items[source].lines) = line;
}

void html_sources_keep_by_path(struct html_sources *sources, const char *path, uint32_t line)
{
    path = intern(&sources->paths, path);
    for (uint32_t i = 0; i < sources->all.count; i++)
        if (sources->all.items[i].path == path)
            html_sources_keep(sources, i, line);
}

static int compare_lines(const void *left, const void *right)
{
    return number_compare(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* Empty lines are left out. Tabs stay as they are, because source is indented with them. */
static void put_lines(struct json *json, struct annotator *annotator, struct html_source *source)
{
    if (source->lines.count > 0)
        qsort(source->lines.items, source->lines.count, sizeof(uint32_t), compare_lines);
    int64_t line = 1, written = 0;
    json_begin_array(json, "lines");
    for (size_t i = 0; i < source->lines.count; i++) {
        int64_t middle = source->lines.items[i];
        line = line < middle - NEARBY_LINES ? middle - NEARBY_LINES : line;
        for (; line <= middle + NEARBY_LINES && line <= UINT32_MAX; line++) {
            const char *text =
                annotator_source_line(annotator, &source->reader, source->path, (uint32_t)line);
            if (!*text)
                continue;
            if (line > written + 1)
                json_integer(json, NULL, line);
            json_string(json, NULL, text);
            written = line;
        }
    }
    json_end_array(json);
}

void html_sources_write(struct html_sources *sources, struct json *json)
{
    json_begin_array(json, "sources");
    for (size_t i = 0; i < sources->all.count; i++) {
        json_begin_object(json, NULL);
        json_name(json, "path", sources->all.items[i].path);
        put_lines(json, sources->annotator, &sources->all.items[i]);
        json_end_object(json);
    }
    json_end_array(json);
}

void html_sources_free(struct html_sources *sources)
{
    for (size_t i = 0; i < sources->all.count; i++)
        free(sources->all.items[i].lines.items);
    free(sources->all.items);
    number_map_free(&sources->numbers);
    interner_free(&sources->paths);
}
