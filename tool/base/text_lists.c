#include "base/text_lists.h"

#include <stdlib.h>
#include <string.h>

text_list *text_lists_at(struct text_lists *lists, const char *key)
{
    uint32_t id = intern_id(&lists->keys, key, strlen(key));
    if (id == lists->lists.count)
        *vec_push(&lists->lists) = (text_list){0};
    return &lists->lists.items[id];
}

void text_lists_free(struct text_lists *lists)
{
    for (size_t i = 0; i < lists->lists.count; i++)
        free(lists->lists.items[i].items);
    free(lists->lists.items);
    interner_free(&lists->keys);
    *lists = (struct text_lists){0};
}
