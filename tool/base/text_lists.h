/* A list of texts for each of any number of keys. Every list starts empty. */
#ifndef TOOL_BASE_TEXT_LISTS_H
#define TOOL_BASE_TEXT_LISTS_H

#include "base/interner.h"

typedef VEC(const char *) text_list;

/* Zero is empty. */
struct text_lists {
    struct interner keys;
    VEC(text_list) lists;
};

/* The key is copied, and the texts are not. The pointer lasts until the next call. */
text_list *text_lists_at(struct text_lists *lists, const char *key);

void text_lists_free(struct text_lists *lists);

#endif
