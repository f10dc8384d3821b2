#include "support/heap.h"

#include <stdlib.h>

static void *heap_alloc(void *context, size_t size)
{
    struct heap *heap = context;
    size_t call = ++heap->calls;
    if (heap->fail_at && (call == heap->fail_at || (heap->fail_later && call > heap->fail_at))) {
        heap->tripped = true;
        return NULL;
    }
    size_t live = atomic_fetch_add(&heap->live_bytes, size) + size;
    if (live > heap->peak_bytes)
        heap->peak_bytes = live;
    return malloc(size);
}

static void heap_free(void *context, void *memory, size_t size)
{
    struct heap *heap = context;
    heap->live_bytes -= size;
    free(memory);
}

void heap_install(struct heap *heap, struct jitscope_opts *opts)
{
    opts->alloc = heap_alloc;
    opts->free = heap_free;
    opts->alloc_context = heap;
}
