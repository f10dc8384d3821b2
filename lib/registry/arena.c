#include "registry/arena.h"

#include "os/huge.h"

enum {
    ARENA_SMALL_BYTES = 2 * 1024 * 1024
}; /* up to here a huge page would be mostly waste */

struct jscope_huge_page {
    struct jscope_huge_page *next;
    unsigned char *slabs;
    uint64_t taken; /* a bit for each slab */
};

_Static_assert(JSCOPE_HUGE_PAGE / JSCOPE_SLAB_BYTES == 64, "`taken` must have a bit for each slab");

static struct jscope_huge_page *arena_add_page(struct jscope_arena *arena)
{
    void *slabs = jscope_os_huge_new();
    struct jscope_huge_page *page = slabs ? jscope_alloc(arena->heap, sizeof *page) : NULL;
    if (!page) {
        if (slabs)
            jscope_os_huge_free(slabs);
        return NULL;
    }
    *page = (struct jscope_huge_page){arena->pages, slabs, 0};
    jscope_word_add(arena->memory, JSCOPE_HUGE_PAGE);
    return arena->pages = page;
}

static void *arena_take_slab(struct jscope_arena *arena)
{
    struct jscope_huge_page *page = arena->pages;
    while (page && page->taken == UINT64_MAX)
        page = page->next;
    if (!page && !(page = arena_add_page(arena)))
        return NULL;
    size_t slab = 0;
    while (page->taken >> slab & 1)
        slab++;
    page->taken |= (uint64_t)1 << slab;
    return page->slabs + slab * JSCOPE_SLAB_BYTES;
}

/* A slab is rounded down to whole slots. */
static bool arena_suits_page(size_t size)
{
    return size <= JSCOPE_SLAB_BYTES && size > JSCOPE_SLAB_BYTES / 8 * 7;
}

void *jscope_arena_take(struct jscope_arena *arena, size_t size)
{
    bool is_large = !arena->heap->alloc && jscope_word_get(arena->memory) > ARENA_SMALL_BYTES;
    void *memory = is_large && arena_suits_page(size) ? arena_take_slab(arena) : NULL;
    if (!memory && (memory = jscope_alloc(arena->heap, size)))
        jscope_word_add(arena->memory, size);
    return memory;
}

void jscope_arena_give(struct jscope_arena *arena, void *memory, size_t size)
{
    struct jscope_huge_page **link = &arena->pages, *page = NULL;
    while (arena_suits_page(size) && (page = *link) &&
           (uintptr_t)memory - (uintptr_t)page->slabs >= JSCOPE_HUGE_PAGE)
        link = &page->next;
    if (!page) {
        jscope_free(arena->heap, memory, size);
        jscope_word_add(arena->memory, memory ? 0 - (uint64_t)size : 0);
        return;
    }
    page->taken &=
        ~((uint64_t)1 << (size_t)((unsigned char *)memory - page->slabs) / JSCOPE_SLAB_BYTES);
    if (page->taken)
        return;
    *link = page->next;
    jscope_os_huge_free(page->slabs);
    jscope_free(arena->heap, page, sizeof *page);
    jscope_word_add(arena->memory, 0 - (uint64_t)JSCOPE_HUGE_PAGE);
}
