/* What an unwinder needs of a native image. It is apart from native.h because it needs libdw. */
#ifndef TOOL_NATIVE_CFI_H
#define TOOL_NATIVE_CFI_H

#include <elfutils/libdw.h>

#include "native/native.h"

/* The unwinding rules at an offset, which the caller frees, or NULL. */
Dwarf_Frame *native_frame_at(struct native_image *image, uint64_t offset);

/* Whether an offset is in the few instructions at which a process starts. */
bool native_is_start(struct native_image *image, uint64_t offset);

#endif
