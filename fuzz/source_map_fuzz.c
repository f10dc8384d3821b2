/* Source maps, and the comments and URLs that lead to them. */
#include <assert.h>
#include <stdlib.h>

#include "source/map.h"
#include "source/url.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void ask(const char *text, size_t size)
{
    char *problem;
    struct source_map *map = source_map_parse(text, size, "/app/dist", &problem);
    assert(!map != !problem);
    for (uint32_t i = 0; map && i < 256; i++) {
        struct mapped_place place;
        const char *content;
        if (source_map_find(map, i / 64, i % 64, &place))
            assert(place.line > 0 && source_map_file(map, place.file, &content));
    }
    source_map_free(map);
    free(problem);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ask((const char *)data, size);
    char *url = source_map_url((const char *)data, size);
    char *bytes = url ? url_data(url, &size) : NULL;
    if (bytes)
        ask(bytes, size);
    else if (url)
        free(url_resolve("dist", url));
    free(bytes);
    free(url);
    return 0;
}
