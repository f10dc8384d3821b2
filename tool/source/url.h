/* The URLs by which runtimes and source maps name files. Results are the caller's to free. */
#ifndef TOOL_SOURCE_URL_H
#define TOOL_SOURCE_URL_H

#include <stdbool.h>
#include <stddef.h>

/* The path of a file URL, or NULL for any other text. */
char *url_to_path(const char *url);

/* The path that a URL has if it is relative to `folder`. One with another scheme stays as it is. */
char *url_resolve(const char *folder, const char *url);

/* The bytes of a data URL, with a NUL after them; or NULL for any other text. */
char *url_data(const char *url, size_t *size);

bool url_has_scheme(const char *text);

/* 0 to 63, or -1. */
int url_base64_digit(char character);

#endif
