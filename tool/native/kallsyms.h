/* The symbols of the running kernel, from /proc/kallsyms.
 *
 * The kernel takes longer to write that list than all the rest of a report takes. So its own
 * symbols are kept in the user's cache folder, under its build id, as offsets that do not tell
 * where it was loaded. */
#ifndef TOOL_NATIVE_KALLSYMS_H
#define TOOL_NATIVE_KALLSYMS_H

#include <stdbool.h>
#include <stdint.h>

#include "native/native.h"

struct kallsyms;

/* The running kernel's build id, whose size is 0 if it is unknown. */
struct native_file kallsyms_identity(void);

/* Quick for symbols near the start of the kernel. 0 if there is none, or addresses are hidden. */
uint64_t kallsyms_address_of(const char *name);

struct kallsyms *kallsyms_new(void);
void kallsyms_free(struct kallsyms *kallsyms);

/* Gives the bounds of the function at an address, and its name for the caller to free; or NULL.
 * Modules and BPF programs are searched only on request. */
char *kallsyms_find(struct kallsyms *kallsyms, uint64_t address, bool with_modules, uint64_t *start,
                    uint64_t *size);

#endif
