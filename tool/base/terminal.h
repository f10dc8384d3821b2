/* What the terminal can show. */
#ifndef TOOL_BASE_TERMINAL_H
#define TOOL_BASE_TERMINAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* True for a terminal, unless NO_COLOR is set or TERM is "dumb". */
bool terminal_has_colour(FILE *out);

/* In columns; 0 if `out` is not a terminal. */
size_t terminal_width(FILE *out);

/* Shows how far long work has come, on standard error if that is a terminal. It stays silent for
 * the first moments, and is cheap enough to call for every block. A `total` of 0 is unknown. */
void terminal_progress(const char *what, uint64_t done, uint64_t total);
void terminal_progress_end(void);

#endif
