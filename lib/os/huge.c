#include "os/platform.h"

#include "os/huge.h"

#include <stdint.h>
#include <stdlib.h>

#ifdef __linux__
#include <sys/mman.h>

void *jscope_os_huge_new(void)
{
    /* Twice the size, of which only the aligned part is kept. */
    char *area = mmap(NULL, 2 * JSCOPE_HUGE_PAGE, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return NULL;
    size_t before = (0 - (uintptr_t)area) % JSCOPE_HUGE_PAGE;
    if (before)
        munmap(area, before);
    munmap(area + before + JSCOPE_HUGE_PAGE, JSCOPE_HUGE_PAGE - before);
    madvise(area + before, JSCOPE_HUGE_PAGE, MADV_HUGEPAGE);
    return area + before;
}

void jscope_os_huge_free(void *page)
{
    munmap(page, JSCOPE_HUGE_PAGE);
}

#else

void *jscope_os_huge_new(void)
{
    return NULL;
}

void jscope_os_huge_free(void *page)
{
    (void)page;
}

#endif
