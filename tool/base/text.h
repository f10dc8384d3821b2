/* Names and paths are untrusted. These functions keep them text wherever they are printed. */
#ifndef TOOL_BASE_TEXT_H
#define TOOL_BASE_TEXT_H

#include <stddef.h>
#include <stdio.h>

/* For terminals and TSV: control characters, invalid UTF-8, and a backslash before an `x` become
 * \xNN. Everything else stays. */
void text_put(FILE *out, const char *text);
void text_put_n(FILE *out, const char *text, size_t length);

/* The same as a string, which the caller frees. */
char *text_escape(const char *text);

/* A quoted JSON string that is also safe inside an HTML script element. Invalid UTF-8 becomes the
 * text \xNN. */
void text_put_json(FILE *out, const char *text);

#endif
