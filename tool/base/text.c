#include "base/text.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/utf8.h"

/* Unicode's controls of direction, which can reorder what a terminal shows, and its line breaks. */
static bool changes_layout(uint32_t point)
{
    return point == 0x61c || point == 0x200e || point == 0x200f ||
           (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

/* The length of the character at `text`, or 0 if its first byte must be escaped. */
static size_t plain_length(const char *text, size_t length)
{
    if (text[0] == '\\' && length > 1 && text[1] == 'x')
        return 0;
    size_t step = jscope_utf8_printable(text, length);
    uint32_t point = 0;
    if (step > 1)
        jscope_utf8_decode(text, length, &point);
    return changes_layout(point) ? 0 : step;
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

void text_put_cell(FILE *out, const char *text)
{
    if (*text && strchr("=+-@\"'", *text))
        fprintf(out, "\\x%02x", (unsigned char)*text++);
    text_put(out, text);
}

char *text_quote_for_shell(const char *text)
{
    size_t length = strlen(text), used = 0;
    if (length && strspn(text, TEXT_SAFE_CHARACTERS) == length)
        return xstrdup(text);
    /* Octal in $'...', so that a message has nothing left to escape. */
    char *body = xmalloc(length * 4 + 1);
    bool has_escapes = false;
    for (size_t at = 0; at < length;) {
        size_t step = strchr("'\\", text[at]) ? 0 : plain_length(text + at, length - at);
        memcpy(body + used, text + at, step);
        used += step ? step : (size_t)sprintf(body + used, "\\%03o", (unsigned char)text[at]);
        at += step ? step : 1;
        has_escapes |= !step;
    }
    char *quoted = xformat("%s'%.*s'", has_escapes ? "$" : "", (int)used, body);
    free(body);
    return quoted;
}

char *text_quote_path(const char *path)
{
    char *operand = xformat("%s%s", *path == '-' ? "./" : "", path);
    char *quoted = text_quote_for_shell(operand);
    free(operand);
    return quoted;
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
        else if (jscope_utf8_is_control(point) || point == '<' || changes_layout(point))
            fprintf(out, "\\u%04x", point);
        else if (step == 1)
            putc_unlocked((int)point, out);
        else
            fwrite(text + at, 1, step, out);
        at += step;
    }
    putc('"', out);
}
