/* UTF-8 in names, which may hold any bytes. */
#ifndef JSCOPE_BASE_UTF8_H
#define JSCOPE_BASE_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Decodes the first of `length` > 0 bytes' characters. Gives its length, or 0 if it is invalid. */
size_t jscope_utf8_decode(const char *text, size_t length, uint32_t *point);

/* Where to cut `text`, which is longer than `limit`, so that no character is split. */
size_t jscope_utf8_cut(const char *text, size_t limit);

/* Copies as much of a string as fits in `size` bytes with its NUL. Says whether it was cut. */
bool jscope_utf8_copy(char *to, size_t size, const char *text);

/* The same, but keeps the end, which in a path says more than the start. */
bool jscope_utf8_copy_end(char *to, size_t size, const char *text);

static inline bool jscope_utf8_is_control(uint32_t point)
{
    return point < 0x20 || (point >= 0x7f && point < 0xa0);
}

/* The first character's length, or 0 if it is invalid or a control character. */
static inline size_t jscope_utf8_printable(const char *text, size_t length)
{
    uint32_t point = (unsigned char)text[0];
    size_t step = point < 0x80 ? 1 : jscope_utf8_decode(text, length, &point);
    return jscope_utf8_is_control(point) ? 0 : step;
}

#endif
