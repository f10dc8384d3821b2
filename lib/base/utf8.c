#include "base/utf8.h"

#include <string.h>

static bool utf8_continues(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

size_t jscope_utf8_decode(const char *text, size_t length, uint32_t *point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    uint32_t value = (unsigned char)text[0];
    if (value < 0x80) {
        *point = value;
        return 1;
    }
    size_t size = value >= 0xf0 ? 4 : value >= 0xe0 ? 3 : 2;
    if (value < 0xc0 || value > 0xf4 || size > length)
        return 0;
    value &= 0x7fu >> size;
    for (size_t i = 1; i < size; i++) {
        if (!utf8_continues(text[i]))
            return 0;
        value = value << 6 | ((unsigned char)text[i] & 0x3fu);
    }
    if (value < smallest[size] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
        return 0;
    *point = value;
    return size;
}

size_t jscope_utf8_cut(const char *text, size_t limit)
{
    for (size_t back = 0; back < 4 && back <= limit; back++)
        if (!utf8_continues(text[limit - back]))
            return limit - back;
    return limit;
}

bool jscope_utf8_copy(char *to, size_t size, const char *text)
{
    const char *end = memchr(text, '\0', size);
    size_t length = end ? (size_t)(end - text) : jscope_utf8_cut(text, size - 1);
    memcpy(to, text, length);
    to[length] = '\0';
    return !end;
}

bool jscope_utf8_copy_end(char *to, size_t size, const char *text)
{
    size_t length = strlen(text), skip = 0;
    if (length >= size) /* a cut moves back by up to 3 bytes */
        skip = jscope_utf8_cut(text, length - size + 4);
    memcpy(to, text + skip, length - skip + 1);
    return skip > 0;
}
