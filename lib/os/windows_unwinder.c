/* No unwinder on Windows reads an .eh_frame; see function_table.h for what serves there. */
#include "os/platform.h"

#ifdef _WIN32

#include "os/unwinder.h"

#include <errno.h>

int jscope_unwinders_open(struct jscope_unwinders *unwinders)
{
    *unwinders = (struct jscope_unwinders){0};
    return -ENOTSUP;
}

void jscope_unwinders_close(struct jscope_unwinders *unwinders)
{
    (void)unwinders;
}

enum jscope_other_fde jscope_unwinders_find_other(const struct jscope_unwinders *unwinders,
                                                  uint64_t address, const void *known, size_t size)
{
    (void)unwinders, (void)address, (void)known, (void)size;
    return JSCOPE_FDE_NONE;
}

void jscope_unwinders_add_section(const struct jscope_unwinders *unwinders, const void *section,
                                  void *storage)
{
    (void)unwinders, (void)section, (void)storage;
}

void jscope_unwinders_remove_section(const struct jscope_unwinders *unwinders, const void *section)
{
    (void)unwinders, (void)section;
}

void jscope_unwinders_add_list(const struct jscope_unwinders *unwinders, const void **list,
                               void *storage)
{
    (void)unwinders, (void)list, (void)storage;
}

bool jscope_unwinders_remove_list(const struct jscope_unwinders *unwinders, const void **list)
{
    (void)unwinders, (void)list;
    return false;
}

#endif
