#include "os/platform.h"

#include "os/function_table.h"

#if defined(_WIN32) && (defined(__x86_64__) || defined(_M_X64))

#include <stdatomic.h>
#include <windows.h>

/* Of the kinds of table, only the growable one is also known to the kernel's stack walker. These
 * two are looked up so that the host need not link ntdll. */
typedef DWORD NTAPI table_add_fn(void **handle, void *rows, DWORD count, DWORD capacity,
                                 ULONG_PTR start, ULONG_PTR end);
typedef void NTAPI table_remove_fn(void *handle);

static jscope_any_fn *table_find(jscope_any_fn *_Atomic *cache, const char *name)
{
    if (!*cache)
        *cache = jscope_os_find_function(GetModuleHandleW(L"ntdll.dll"), name);
    return *cache;
}

void *jscope_table_add(struct jscope_table_row *rows, uint32_t count, uint64_t start,
                       uint64_t length)
{
    static jscope_any_fn *_Atomic cache;
    table_add_fn *add = (table_add_fn *)table_find(&cache, "RtlAddGrowableFunctionTable");
    void *handle = NULL;
    return add && add(&handle, rows, count, count, start, start + length) == 0 ? handle : NULL;
}

void jscope_table_remove(void *handle)
{
    static jscope_any_fn *_Atomic cache;
    ((table_remove_fn *)table_find(&cache, "RtlDeleteGrowableFunctionTable"))(handle);
}

bool jscope_table_exists(uint64_t address)
{
    DWORD64 base;
    return RtlLookupFunctionEntry(address, &base, NULL) != NULL;
}

static void *table_pages_between(uint64_t low, uint64_t high)
{
    const uint64_t size = JSCOPE_TABLE_PAGES_SIZE;
    MEMORY_BASIC_INFORMATION region;
    for (;; low = (uintptr_t)region.BaseAddress + region.RegionSize) {
        low = (low + size - 1) / size * size;
        if (low + size > high || !VirtualQuery((void *)low, &region, sizeof region))
            return NULL;
        void *pages =
            region.State == MEM_FREE && region.RegionSize >= size
                ? VirtualAlloc((void *)low, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE)
                : NULL;
        if (pages)
            return pages;
    }
}

/* Far from the code if possible, to serve the code that follows and to keep out of its way. */
void *jscope_table_pages_new(uint64_t start)
{
    const uint64_t reach = UINT32_MAX;
    if (start > UINT64_MAX - 2 * reach)
        return NULL;
    void *pages = table_pages_between(start + reach / 2, start + reach);
    return pages ? pages : table_pages_between(start + 1, start + reach);
}

void jscope_table_pages_free(void *pages)
{
    VirtualFree(pages, 0, MEM_RELEASE);
}

#else

void *jscope_table_add(struct jscope_table_row *rows, uint32_t count, uint64_t start,
                       uint64_t length)
{
    (void)rows, (void)count, (void)start, (void)length;
    return NULL;
}

void jscope_table_remove(void *handle)
{
    (void)handle;
}

bool jscope_table_exists(uint64_t address)
{
    (void)address;
    return false;
}

void *jscope_table_pages_new(uint64_t start)
{
    (void)start;
    return NULL;
}

void jscope_table_pages_free(void *pages)
{
    (void)pages;
}

#endif
