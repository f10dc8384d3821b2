/* Names and paths are untrusted. These functions keep them text wherever they are printed. */
#ifndef TOOL_BASE_TEXT_H
#define TOOL_BASE_TEXT_H

#include <stddef.h>
#include <stdio.h>

/* These mean nothing to a shell, or in any runtime's list of options. */
#define TEXT_SAFE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._+-"

/* For terminals: control characters (Unicode's for direction and line breaks too), invalid UTF-8,
 * and a backslash before an `x` become \xNN. Everything else stays. */
void text_put(FILE *out, const char *text);
void text_put_n(FILE *out, const char *text, size_t length);

/* For TSV: so does a first character that a spreadsheet would act on. */
void text_put_cell(FILE *out, const char *text);

/* One word of a command that we suggest, which the caller frees. A path is also kept from looking
 * like an option. */
char *text_quote_for_shell(const char *text);
char *text_quote_path(const char *path);

/* What text_put writes, as a string, which the caller frees. */
char *text_escape(const char *text);

/* A quoted JSON string that is also safe inside an HTML script element. Invalid UTF-8 becomes the
 * text \xNN. */
void text_put_json(FILE *out, const char *text);

#endif
