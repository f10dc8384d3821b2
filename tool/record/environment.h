/* Applies the runtime table to our own environment, for the command to inherit. */
#ifndef TOOL_RECORD_ENVIRONMENT_H
#define TOOL_RECORD_ENVIRONMENT_H

#include <stdbool.h>

#include "record/folder.h"

struct environment_options {
    char *const *command; /* ends with NULL */
    const struct output_folder *folder;
    bool switches; /* also those of the runtimes that can be read from outside */
    bool dwarf;
    bool verbose; /* give a notice */
};

/* If `verbose`, gives a line that says what was set, for the caller to free. Else NULL. */
char *environment_apply(const struct environment_options *options);

/* Whether the program is a runtime of a version, or for a CPU, that its reader does not know. */
bool environment_needs_switches(const char *program);

/* Whether the program's runtime shows its frames only to DWARF unwinding. */
bool environment_needs_dwarf(const char *program);

#endif
