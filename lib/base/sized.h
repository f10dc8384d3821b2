/* Public structs that start with their size. The host may have been compiled against an older or a
 * newer header, so its struct may be smaller or larger than ours. */
#ifndef JSCOPE_BASE_SIZED_H
#define JSCOPE_BASE_SIZED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* False for a `size` that was never set. */
static inline bool jscope_struct_size_is_sane(uint32_t size)
{
    return size >= 8 && size <= 4096 && size % 4 == 0;
}

/* Copies the host's struct into ours, and zeroes the fields that it lacks. Gives -EINVAL for a junk
 * size, and -E2BIG if a field that we do not know is set. */
int jscope_struct_read(void *ours, size_t size, const void *theirs);

/* Copies as much of ours as fits in the host's struct, and leaves its size alone. */
int jscope_struct_write(void *theirs, const void *ours, size_t size);

#endif
