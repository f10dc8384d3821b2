#include "base/memory.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static void *checked(void *memory)
{
    if (!memory) {
        fputs("jitscope: error: out of memory; free some, or raise `ulimit -v`\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}

/* With small pages a report on 100,000 functions takes a fifth to a quarter longer, which uses up
 * its whole margin over the target against perf inject (bench/report_bench.py). */
static void *prefer_huge_pages(void *memory, size_t size)
{
    const size_t page = 4096, huge_page = 2 << 20;
    size_t before = (uintptr_t)memory % page;
    if (size >= huge_page)
        (void)madvise((char *)memory - before, before + size, MADV_HUGEPAGE);
    return memory;
}

void *xmalloc(size_t size)
{
    return prefer_huge_pages(checked(malloc(size ? size : 1)), size);
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}

void *xreallocarray(void *memory, size_t count, size_t size)
{
    return prefer_huge_pages(checked(reallocarray(memory, count ? count : 1, size)), count * size);
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
    return checked(strndup(text, length));
}

char *xformat(const char *format, ...)
{
    va_list arguments;
    char *text = NULL;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    size_t doubled = *capacity ? *capacity * 2 : 8;
    *capacity = needed > doubled ? needed : doubled;
    return xreallocarray(items, *capacity, item_size);
}
