/* Sorting. We cannot use qsort: it is not stable, and may call malloc instead of the host's
 * allocator. */
#ifndef JSCOPE_BASE_SORT_H
#define JSCOPE_BASE_SORT_H

#include <stdbool.h>

#include "base/heap.h"

/* A stable sort. Items that are already in order cost one pass and no memory; others may give
 * -ENOMEM, and are then left as they were. */
int jscope_sort(const struct jscope_heap *heap, void *items, size_t count, size_t size,
                bool (*is_before)(const void *a, const void *b));

#endif
