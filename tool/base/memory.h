/* Allocation for the tool. Running out of memory ends it with a message, so none returns NULL. */
#ifndef TOOL_BASE_MEMORY_H
#define TOOL_BASE_MEMORY_H

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xformat(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* A growing array. Zero is empty; free(vec.items) releases it. */
#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count, capacity;                                                                    \
    }

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
    __attribute__((returns_nonnull));

/* Reserves space for `extra` more items. `vec` is evaluated more than once. */
#define vec_reserve(vec, extra)                                                                    \
    ((vec)->items && (vec)->count + (extra) <= (vec)->capacity                                     \
         ? (void)0                                                                                 \
         : (void)((vec)->items = vec_grow((vec)->items, &(vec)->capacity, (vec)->count + (extra),  \
                                          sizeof *(vec)->items)))

/* Appends an item, and gives its address for the caller to fill. */
#define vec_push(vec) (vec_reserve(vec, 1), &(vec)->items[(vec)->count++])

#endif
