/* Names kernel code from /proc/kallsyms, if the recording is from the running kernel. */
#ifndef TOOL_NATIVE_KERNEL_H
#define TOOL_NATIVE_KERNEL_H

#include "native/native.h"

struct kernel_symbols;

/* For `anchor`, which may be NULL, see native_kernel. */
struct kernel_symbols *kernel_symbols_new(const struct native_origin *origin,
                                          const struct native_file *wanted, const char *anchor,
                                          uint64_t anchor_address);
void kernel_symbols_free(struct kernel_symbols *kernel); /* takes NULL too */

/* The function at a recorded address, or NULL. */
struct native_symbol *kernel_symbols_find(struct kernel_symbols *kernel, uint64_t address);

/* Why an address had no function, with the remedy. */
const char *kernel_symbols_problem(const struct kernel_symbols *kernel);

#endif
