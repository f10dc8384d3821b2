/* Unpacks .gnu_debugdata, in which Fedora and RHEL keep a stripped file's local symbols. */
#ifndef TOOL_NATIVE_DEBUGDATA_H
#define TOOL_NATIVE_DEBUGDATA_H

#include <stddef.h>

/* Gives a file in memory with the ELF file that the section holds, or -1. */
int debugdata_unpack(const void *section, size_t size);

#endif
