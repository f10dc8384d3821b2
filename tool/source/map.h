/* Source maps, as in ECMA-426, with index maps. They are untrusted. */
#ifndef TOOL_SOURCE_MAP_H
#define TOOL_SOURCE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SOURCE_MAP_MAX_BYTES (32U << 20)

struct source_map;

/* Lines and columns count from 1, and columns in UTF-16 units. */
struct mapped_place {
    uint32_t file; /* for source_map_file */
    uint32_t line, column;
    const char *name; /* of the identifier that starts exactly there, or NULL */
};

/* `folder` is what the map's relative paths start from. Gives NULL and a `problem`, which the
 * caller frees, if it is no source map. */
struct source_map *source_map_parse(const char *text, size_t size, const char *folder,
                                    char **problem);
void source_map_free(struct source_map *map);

/* About how much memory it takes. */
size_t source_map_size(const struct source_map *map);

/* False if the map says that nothing in a source stands for that place, or says nothing. */
bool source_map_find(const struct source_map *map, uint32_t line, uint32_t column,
                     struct mapped_place *place);

/* A source's path. `content` gets the text that the map has for it, or NULL. */
const char *source_map_file(const struct source_map *map, uint32_t file, const char **content);

/* The URL in a script's last `//# sourceMappingURL=` comment, which the caller frees; or NULL. */
char *source_map_url(const char *script, size_t size);

#endif
