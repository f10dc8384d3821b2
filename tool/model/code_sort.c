#include "model/code_sort.h"

#include <stdlib.h>

#include "base/number.h"

static int compare_keys(const void *left_item, const void *right_item)
{
    const struct code_key *left = left_item, *right = right_item;
    return left->key != right->key ? number_compare(left->key, right->key)
                                   : number_compare(left->number, right->number);
}

void code_sort(struct code_key *keys, size_t count)
{
    if (count > 0)
        qsort(keys, count, sizeof *keys, compare_keys);
}
