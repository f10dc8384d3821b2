/* All of the library's memory comes from here: from the host's allocator if it gave one, else from
 * malloc. The only exceptions are whole pages, which os/ maps. */
#ifndef JSCOPE_BASE_HEAP_H
#define JSCOPE_BASE_HEAP_H

#include <stddef.h>

/* Zero means malloc and free. */
struct jscope_heap {
    void *(*alloc)(void *context, size_t size);
    void (*free)(void *context, void *memory, size_t size);
    void *context;
};

/* These leave errno alone. Freeing NULL does nothing. */
void *jscope_alloc(const struct jscope_heap *heap, size_t size);
void *jscope_alloc_zeroed(const struct jscope_heap *heap, size_t size);
void jscope_free(const struct jscope_heap *heap, void *memory, size_t size);

/* Copies `length` bytes, which hold no NUL, into a string. */
char *jscope_string_new(const struct jscope_heap *heap, const char *text, size_t length);
void jscope_string_free(const struct jscope_heap *heap, char *text);

#endif
