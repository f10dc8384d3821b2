#include "base/text.h"

#include <stdint.h>
#include <string.h>

#include "base/memory.h"
#include "base/utf8.h"

/* The length of the character at `text`, or 0 if its first byte must be escaped. */
static size_t plain_length(const char *text, size_t length)
{
    if (text[0] == '\\' && length > 1 && text[1] == 'x')
        return 0;
    return jscope_utf8_printable(text, length);
}

void text_put_n(FILE *out, const char *text, size_t length)
{
    size_t run = 0;
    for (size_t at = 0; at < length;) {
        size_t step = plain_length(text + at, length - at);
        if (step == 0) {
            fwrite(text + run, 1, at - run, out);
            fprintf(out, "\\x%02x", (unsigned char)text[at]);
            run = ++at;
        }
        at += step;
    }
    fwrite(text + run, 1, length - run, out);
}

void text_put(FILE *out, const char *text)
{
    text_put_n(out, text, strlen(text));
}

char *text_escape(const char *text)
{
    size_t length = strlen(text), used = 0;
    char *escaped = xmalloc(length * 4 + 1);
    for (size_t at = 0; at < length;) {
        size_t step = plain_length(text + at, length - at);
        memcpy(escaped + used, text + at, step);
        used += step ? step : (size_t)sprintf(escaped + used, "\\x%02x", (unsigned char)text[at]);
        at += step ? step : 1;
    }
    escaped[used] = '\0';
    return escaped;
}

void text_put_json(FILE *out, const char *text)
{
    size_t length = strlen(text);
    putc('"', out);
    for (size_t at = 0; at < length;) {
        uint32_t point = 0;
        size_t step = jscope_utf8_decode(text + at, length - at, &point);
        if (step == 0)
            fprintf(out, "\\\\x%02x", (unsigned char)text[at++]);
        else if (point == '"' || point == '\\')
            fprintf(out, "\\%c", (int)point);
        else if (jscope_utf8_is_control(point) || point == '<' || point == 0x2028 ||
                 point == 0x2029)
            fprintf(out, "\\u%04x", point);
        else if (step == 1)
            putc_unlocked((int)point, out);
        else
            fwrite(text + at, 1, step, out);
        at += step;
    }
    putc('"', out);
}
