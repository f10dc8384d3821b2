#include "pgo/covmap.h"

#include "base/sort.h"

const char *jscope_covmap_fault(const struct jitscope_region *region, uint32_t counter_count)
{
    if (region->counter >= counter_count)
        return "names a counter that the function lacks";
    if (region->line == 0 || (region->column == 0) != (region->end_column == 0))
        return "has a line or column of 0";
    if (region->end_line < region->line ||
        (region->end_line == region->line && region->end_column < region->column))
        return "ends before it starts";
    /* The top bit of a column is a flag, and llvm-cov adds 1 to a line. */
    if ((region->end_line | region->column | region->end_column) > INT32_MAX)
        return "has a line or column above 2^31";
    return NULL;
}

/* By their starts, and the outer before the inner. */
static bool covmap_is_before(const void *left, const void *right)
{
    const struct jitscope_region *a = left, *b = right;
    if (a->line != b->line)
        return a->line < b->line;
    uint32_t a_column = a->column ? a->column : 1, b_column = b->column ? b->column : 1;
    if (a_column != b_column)
        return a_column < b_column;
    if (a->end_line != b->end_line)
        return a->end_line > b->end_line;
    return a->end_column - 1 > b->end_column - 1; /* 0, the end of the line, wraps to the top */
}

struct jscope_covmap *jscope_covmap_new(const struct jscope_heap *heap, const char *folder,
                                        const char *file, const struct jitscope_region *regions,
                                        uint32_t count)
{
    /* A newline in the name would forge lines of llvm-cov's output. */
    struct jscope_buf path = {.heap = heap};
    jscope_buf_put_escaped(&path, folder, strlen(folder));
    jscope_buf_put_escaped(&path, file, strlen(file));
    jscope_buf_put_u8(&path, 0);
    size_t size = sizeof(struct jscope_covmap) + count * sizeof *regions + path.size;
    struct jscope_covmap *map = path.error ? NULL : jscope_alloc(heap, size);
    if (map) {
        map->size = size;
        map->count = count;
        map->file = memcpy(map->regions + count, path.data, path.size);
        memcpy(map->regions, regions, count * sizeof *regions);
    }
    jscope_buf_free(&path);
    if (map && jscope_sort(heap, map->regions, count, sizeof *regions, covmap_is_before) != 0) {
        jscope_covmap_free(heap, map);
        return NULL;
    }
    return map;
}

void jscope_covmap_free(const struct jscope_heap *heap, struct jscope_covmap *map)
{
    jscope_free(heap, map, map ? map->size : 0);
}
