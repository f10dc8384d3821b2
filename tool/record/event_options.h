/* Has a command's runtimes log their compiler's events, in a temporary folder. */
#ifndef TOOL_RECORD_EVENT_OPTIONS_H
#define TOOL_RECORD_EVENT_OPTIONS_H

#include <stdbool.h>

#include "base/memory.h"

/* Zero is off. */
struct event_options {
    char *folder;
    char *logs;          /* inside that */
    VEC(char *) command; /* ends with NULL */
};

/* False, after an error, if the folder cannot be made. */
bool event_options_open(struct event_options *events);

/* Gives the command to run in place of the user's. May put a folder in front of PATH. */
char **event_options_apply(struct event_options *events, char *const *command);

/* Call once the command has ended. The folder stays if a process that logs there does not. */
void event_options_finish(struct event_options *events);

#endif
