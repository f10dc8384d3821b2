/* The explanation of an error code, which is passed up to whoever writes the log. */
#ifndef JSCOPE_BASE_REASON_H
#define JSCOPE_BASE_REASON_H

#include "os/compiler.h"

struct jscope_reason {
    char text[768];
};

/* Sets the text, and returns `error`. */
int jscope_reason_set(struct jscope_reason *reason, int error, const char *format, ...)
    JSCOPE_PRINTF(3, 4);

/* "cannot VERB PATH: CAUSE; REMEDY" for an error from os/os.h. Returns `error`; 0 sets nothing. */
int jscope_reason_file(struct jscope_reason *reason, int error, const char *verb, const char *path);

#endif
