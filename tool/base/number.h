/* Comparisons of unsigned numbers, whose difference would wrap round. */
#ifndef TOOL_BASE_NUMBER_H
#define TOOL_BASE_NUMBER_H

#include <stdint.h>

/* Gives -1, 0 or 1, for qsort. */
static inline int number_compare(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}

static inline uint64_t number_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t number_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t number_distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

#endif
