/* Turns the symbols of C++ and Rust into the names that their authors wrote. */
#ifndef TOOL_NATIVE_DEMANGLE_H
#define TOOL_NATIVE_DEMANGLE_H

#include <stdbool.h>

bool native_is_mangled(const char *name);

/* Any other name comes back as it is. The caller frees the result. */
char *native_demangle(const char *name);

#endif
