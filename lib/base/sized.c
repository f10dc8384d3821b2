#include "base/sized.h"

#include <errno.h>
#include <string.h>

#include "os/compiler.h"
#include "os/os.h"

/* Checks the fields of a later release. A junk size may reach into memory that is not mapped, so
 * whatever lies past the page of the known fields is read through the system. */
static JSCOPE_RARE int sized_check_unknown_fields(const unsigned char *fields, size_t size)
{
    const size_t page = 4096;
    size_t mapped = (0 - (uintptr_t)fields) % page;
    int saved = errno;
    unsigned char last;
    bool is_readable =
        size <= mapped || jscope_os_read_memory(&last, (uintptr_t)fields + size - 1, 1);
    errno = saved;
    for (size_t i = 0; is_readable && i < size; i++)
        if (fields[i])
            return -E2BIG;
    return is_readable ? 0 : -EINVAL;
}

int jscope_struct_read(void *ours, size_t size, const void *theirs)
{
    uint32_t given = theirs ? *(const uint32_t *)theirs : 0;
    if (!jscope_struct_size_is_sane(given))
        return -EINVAL;
    int error = given > size
                    ? sized_check_unknown_fields((const unsigned char *)theirs + size, given - size)
                    : 0;
    if (error)
        return error;
    if (given < size)
        memset(ours, 0, size);
    memcpy(ours, theirs, given < size ? given : size);
    return 0;
}

int jscope_struct_write(void *theirs, const void *ours, size_t size)
{
    uint32_t given = theirs ? *(const uint32_t *)theirs : 0;
    if (given <= sizeof given)
        return -EINVAL;
    memcpy((char *)theirs + sizeof given, (const char *)ours + sizeof given,
           (given < size ? given : size) - sizeof given);
    return 0;
}
