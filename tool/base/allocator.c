#include "base/allocator.h"

#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    HUGE_PAGE = 2 << 20,
    HEAP_SIZE = 512 << 20 /* of address space; only what is used takes memory */
};

static bool is_address_space_limited(void)
{
    struct rlimit all, data;
    return getrlimit(RLIMIT_AS, &all) != 0 || all.rlim_cur != RLIM_INFINITY ||
           getrlimit(RLIMIT_DATA, &data) != 0 || data.rlim_cur != RLIM_INFINITY;
}

/* malloc has no call for this. So the heap is grown by one large block, which is marked for huge
 * pages and freed again; later blocks are cut from it. Those that do not fit are mapped as usual.
 */
void allocator_prefer_speed(void)
{
#ifdef M_MMAP_MAX
    enum {
        USUAL_MMAP_MAX = 65536
    };
    static bool done;
    if (done || is_address_space_limited())
        return;
    done = true;
    if (mallopt(M_TRIM_THRESHOLD, INT32_MAX) != 1) /* another allocator, such as a sanitizer's */
        return;
    mallopt(M_MMAP_MAX, 0);
    char *block = malloc(HEAP_SIZE);
    mallopt(M_MMAP_MAX, USUAL_MMAP_MAX);
    if (block)
        madvise(block + (-(uintptr_t)block % HUGE_PAGE), HEAP_SIZE - HUGE_PAGE, MADV_HUGEPAGE);
    free(block);
#endif
}
