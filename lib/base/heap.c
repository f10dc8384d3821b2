#include "base/heap.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "os/os.h"

void *jscope_alloc(const struct jscope_heap *heap, size_t size)
{
    int saved = errno;
    void *memory;
    if (heap->alloc) {
        int cancel = jscope_os_no_cancel_begin();
        memory = heap->alloc(heap->context, size);
        jscope_os_no_cancel_end(cancel);
    } else {
        memory = malloc(size);
    }
    errno = saved;
    return memory;
}

void *jscope_alloc_zeroed(const struct jscope_heap *heap, size_t size)
{
    void *memory = jscope_alloc(heap, size);
    return memory ? memset(memory, 0, size) : NULL;
}

void jscope_free(const struct jscope_heap *heap, void *memory, size_t size)
{
    if (!memory)
        return;
    int saved = errno;
    if (heap->free) {
        int cancel = jscope_os_no_cancel_begin();
        heap->free(heap->context, memory, size);
        jscope_os_no_cancel_end(cancel);
    } else {
        free(memory);
    }
    errno = saved;
}

char *jscope_string_new(const struct jscope_heap *heap, const char *text, size_t length)
{
    char *copy = jscope_alloc(heap, length + 1);
    if (copy) {
        memcpy(copy, text, length);
        copy[length] = '\0';
    }
    return copy;
}

void jscope_string_free(const struct jscope_heap *heap, char *text)
{
    if (text)
        jscope_free(heap, text, strlen(text) + 1);
}
