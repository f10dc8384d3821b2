/* Keeps one copy of each distinct string, so that strings can be compared as pointers or numbers.
 */
#ifndef TOOL_BASE_INTERNER_H
#define TOOL_BASE_INTERNER_H

#include <stddef.h>
#include <stdint.h>

#include "base/index.h"
#include "base/memory.h"

/* Zero is empty. */
struct interner {
    VEC(const char *) texts; /* by number, in order of arrival; each stays until interner_free */
    struct index index;
    VEC(char *) blocks;
    char *spare;
    size_t spare_size;
};

/* The number of a text, which ends at its first NUL or after `length` bytes. */
uint32_t intern_id(struct interner *interner, const char *text, size_t length);

/* The kept copy of a text. */
const char *intern(struct interner *interner, const char *text);
const char *intern_n(struct interner *interner, const char *text, size_t length);
const char *intern_take(struct interner *interner, char *text); /* and frees it */

void interner_free(struct interner *interner);

#endif
