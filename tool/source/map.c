#include "source/map.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/number.h"
#include "source/url.h"

#define NONE UINT32_MAX

enum {
    FIELDS = 5 /* of a segment: its column; the source, its line and column; a name */
};

/* Lines and columns count from 0. */
struct segment {
    uint32_t line, column;
    uint32_t file, source_line, source_column, name;
};

struct mapped_file {
    char *path, *content;
};

struct source_map {
    VEC(struct segment) segments; /* in order of place */
    VEC(struct mapped_file) files;
    VEC(char *) names;
    size_t text_bytes;
};

/* One map, or one section of an index map. */
struct section {
    uint32_t line, column; /* where it starts */
    size_t first_file, first_name;
};

/* ---- Mappings ---- */

/* A base-64 digit holds five bits and one for "more", and the number's lowest bit is its sign. */
static bool read_number(const char **text, int64_t *number)
{
    uint64_t bits = 0;
    for (unsigned shift = 0; shift < 35; shift += 5) {
        int digit = url_base64_digit(**text);
        if (digit < 0)
            return false;
        ++*text;
        bits |= (uint64_t)(digit & 31) << shift;
        if (digit < 32) {
            *number = bits & 1 ? -(int64_t)(bits >> 1) : (int64_t)(bits >> 1);
            return true;
        }
    }
    return false;
}

/* Adds the segment's fields to those of the last, and gives their number, or 0 if it is malformed.
 */
static size_t read_segment(const char **text, int64_t *fields)
{
    size_t count = 0;
    for (int64_t change; **text && **text != ',' && **text != ';'; count++) {
        if (count == FIELDS || !read_number(text, &change))
            return 0;
        fields[count] += change;
        if (fields[count] < 0 || fields[count] > INT32_MAX)
            return 0;
    }
    return count == 1 || count >= FIELDS - 1 ? count : 0;
}

static char *read_mappings(struct source_map *map, const struct section *section, const char *text)
{
    int64_t fields[FIELDS] = {0};
    uint32_t line = 0;
    for (const char *at = text; *at;) {
        if (*at == ';') {
            line++;
            fields[0] = 0;
        }
        if (*at == ';' || *at == ',') {
            at++;
            continue;
        }
        size_t start = (size_t)(at - text), count = read_segment(&at, fields);
        size_t file = section->first_file + (size_t)fields[1];
        size_t name = section->first_name + (size_t)fields[4];
        if (count == 0 || (count > 1 && file >= map->files.count))
            return xformat("character %zu of \"mappings\" starts no valid segment", start + 1);
        *vec_push(&map->segments) = (struct segment){
            .line = section->line + line,
            .column = (uint32_t)fields[0] + (line ? 0 : section->column),
            .file = count > 1 && map->files.items[file].path ? (uint32_t)file : NONE,
            .source_line = (uint32_t)fields[2],
            .source_column = (uint32_t)fields[3],
            .name = count == FIELDS && name < map->names.count ? (uint32_t)name : NONE};
    }
    return NULL;
}

static int by_place(const void *left, const void *right)
{
    const struct segment *a = left, *b = right;
    return number_compare((uint64_t)a->line << 32 | a->column, (uint64_t)b->line << 32 | b->column);
}

/* ---- JSON ---- */

static char *copy_string(struct source_map *map, const json_t *value)
{
    map->text_bytes += json_string_length(value);
    return json_is_string(value) ? xstrdup(json_string_value(value)) : NULL;
}

static void read_files(struct source_map *map, const json_t *object, const char *folder)
{
    const json_t *sources = json_object_get(object, "sources");
    const json_t *contents = json_object_get(object, "sourcesContent");
    const char *root = json_string_value(json_object_get(object, "sourceRoot"));
    bool needs_slash = root && *root && root[strlen(root) - 1] != '/';
    for (size_t i = 0; i < json_array_size(sources); i++) {
        const char *source = json_string_value(json_array_get(sources, i));
        char *url = xformat("%.4096s%s%.4096s", root ? root : "", needs_slash ? "/" : "",
                            source ? source : "");
        char *path = source ? url_resolve(folder, url) : NULL;
        map->text_bytes += path ? strlen(path) : 0;
        *vec_push(&map->files) =
            (struct mapped_file){path, copy_string(map, json_array_get(contents, i))};
        free(url);
        if (map->text_bytes > 2 * (size_t)SOURCE_MAP_MAX_BYTES) /* a long root, many times over */
            break;
    }
}

static char *read_section(struct source_map *map, const json_t *object, const json_t *offset,
                          const char *folder)
{
    const char *mappings = json_string_value(json_object_get(object, "mappings"));
    if (!mappings || !json_is_array(json_object_get(object, "sources")))
        return xstrdup("it lacks \"mappings\" or \"sources\"");
    struct section section = {(uint32_t)json_integer_value(json_object_get(offset, "line")),
                              (uint32_t)json_integer_value(json_object_get(offset, "column")),
                              map->files.count, map->names.count};
    const json_t *names = json_object_get(object, "names");
    for (size_t i = 0; i < json_array_size(names); i++)
        *vec_push(&map->names) = copy_string(map, json_array_get(names, i));
    read_files(map, object, folder);
    return read_mappings(map, &section, mappings);
}

struct source_map *source_map_parse(const char *text, size_t size, const char *folder,
                                    char **problem)
{
    if (size > SOURCE_MAP_MAX_BYTES) {
        *problem = xstrdup("it is over the limit of 32 MiB");
        return NULL;
    }
    /* An editor's byte order mark may come first, or a line that keeps a browser from running it.
     */
    const char *start = memchr(text, '{', size);
    bool has_guard = size >= 4 && memcmp(text, ")]}'", 4) == 0;
    size_t skipped = start && (has_guard || start - text == 3) ? (size_t)(start - text) : 0;
    json_error_t error;
    json_t *root = json_loadb(text + skipped, size - skipped, JSON_ALLOW_NUL, &error);
    if (!root) {
        *problem = xformat("line %d, column %d: %s", error.line, error.column, error.text);
        return NULL;
    }
    struct source_map *map = xcalloc(1, sizeof *map);
    const json_t *sections = json_object_get(root, "sections");
    *problem = sections ? NULL : read_section(map, root, NULL, folder);
    for (size_t i = 0; i < json_array_size(sections) && !*problem; i++) {
        const json_t *section = json_array_get(sections, i);
        *problem = read_section(map, json_object_get(section, "map"),
                                json_object_get(section, "offset"), folder);
    }
    json_decref(root);
    if (*problem) {
        source_map_free(map);
        return NULL;
    }
    vec_reserve(&map->segments, 1);
    qsort(map->segments.items, map->segments.count, sizeof *map->segments.items, by_place);
    return map;
}

void source_map_free(struct source_map *map)
{
    if (!map)
        return;
    for (size_t i = 0; i < map->files.count; i++) {
        free(map->files.items[i].path);
        free(map->files.items[i].content);
    }
    for (size_t i = 0; i < map->names.count; i++)
        free(map->names.items[i]);
    free(map->files.items);
    free(map->names.items);
    free(map->segments.items);
    free(map);
}

/* ---- Asking ---- */

size_t source_map_size(const struct source_map *map)
{
    return map->text_bytes + map->segments.count * sizeof *map->segments.items;
}

bool source_map_find(const struct source_map *map, uint32_t line, uint32_t column,
                     struct mapped_place *place)
{
    if (line == 0 || column == 0)
        return false;
    const struct segment wanted = {.line = line - 1, .column = column - 1};
    size_t low = 0;
    for (size_t high = map->segments.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (by_place(&map->segments.items[middle], &wanted) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    const struct segment *found = low ? &map->segments.items[low - 1] : NULL;
    if (!found || found->line != wanted.line || found->file == NONE)
        return false;
    bool has_name = found->column == wanted.column && found->name != NONE;
    *place = (struct mapped_place){found->file, found->source_line + 1, found->source_column + 1,
                                   has_name ? map->names.items[found->name] : NULL};
    return true;
}

const char *source_map_file(const struct source_map *map, uint32_t file, const char **content)
{
    *content = map->files.items[file].content;
    return map->files.items[file].path;
}

char *source_map_url(const char *script, size_t size)
{
    static const char key[] = " sourceMappingURL=";
    /* Only comments and blank lines may follow it, so a string in the code is never taken for it.
     */
    for (const char *end = script + size; end > script;) {
        const char *line = memrchr(script, '\n', (size_t)(end - script));
        line = line ? line + 1 : script;
        while (end > line && strchr(" \t\r", end[-1]))
            end--;
        const char *found = NULL;
        for (const char *at = line; (at = memmem(at, (size_t)(end - at), key, strlen(key))); at++)
            found = at;
        if (found && found - line >= 3 && memcmp(found - 3, "//", 2) == 0 &&
            strchr("#@", found[-1])) {
            char *url = xstrndup(found + strlen(key), (size_t)(end - found) - strlen(key));
            if (*url && !strpbrk(url, "\"'`"))
                return url;
            free(url);
        }
        if (end > line && (end - line < 2 || memcmp(line, "//", 2) != 0))
            return NULL;
        end = line > script ? line - 1 : script;
    }
    return NULL;
}
