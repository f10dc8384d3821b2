#include "base/sort.h"

#include <errno.h>
#include <string.h>

static void sort_merge(char *items, size_t count, size_t size, char *spare,
                       bool (*is_before)(const void *a, const void *b))
{
    if (count < 2)
        return;
    size_t half = count / 2;
    char *right = items + half * size, *end = items + count * size;
    sort_merge(items, half, size, spare, is_before);
    sort_merge(right, count - half, size, spare, is_before);
    memcpy(spare, items, half * size);
    for (char *left = spare; left < spare + half * size; items += size) {
        char **from = right < end && is_before(right, left) ? &right : &left;
        memcpy(items, *from, size);
        *from += size;
    }
}

int jscope_sort(const struct jscope_heap *heap, void *items, size_t count, size_t size,
                bool (*is_before)(const void *a, const void *b))
{
    const char *bytes = items;
    size_t sorted = 1;
    while (sorted < count && !is_before(bytes + sorted * size, bytes + (sorted - 1) * size))
        sorted++;
    if (sorted >= count)
        return 0;
    char *spare = jscope_alloc(heap, count / 2 * size);
    if (!spare)
        return -ENOMEM;
    sort_merge(items, count, size, spare, is_before);
    jscope_free(heap, spare, count / 2 * size);
    return 0;
}
