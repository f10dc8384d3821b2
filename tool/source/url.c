#include "source/url.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static char *percent_decode(const char *text, size_t length)
{
    char *plain = xmalloc(length + 1), *end = plain;
    for (size_t i = 0; i < length; i++) {
        char digits[3] = "";
        if (text[i] == '%' && length - i > 2 && isxdigit((unsigned char)text[i + 1]) &&
            isxdigit((unsigned char)text[i + 2]))
            memcpy(digits, text + i + 1, 2);
        long byte = strtol(digits, NULL, 16);
        *end++ = (char)(byte ? byte : text[i]);
        i += byte ? 2 : 0;
    }
    *end = '\0';
    return plain;
}

char *url_to_path(const char *url)
{
    static const char start[] = "file:///";
    if (strncmp(url, start, strlen(start)) != 0)
        return NULL;
    /* A query only makes a loader read the file again. */
    const char *path = url + strlen(start) - 1;
    return percent_decode(path, strcspn(path, "?#"));
}

bool url_has_scheme(const char *text)
{
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz+-.");
    return length > 0 && text[length] == ':';
}

/* Takes out "." and "..", by the text alone, as in a URL. */
static char *normalise(char *path)
{
    char *plain = xmalloc(strlen(path) + 2), *end = plain, *rest = path;
    size_t depth = 0;
    for (const char *part; (part = strsep(&rest, "/"));) {
        bool is_up = strcmp(part, "..") == 0;
        if (is_up && depth > 0) {
            end = memrchr(plain, '/', (size_t)(end - plain));
            depth--;
        } else if (*part && strcmp(part, ".") != 0) {
            *end++ = '/';
            end = stpcpy(end, part);
            depth += !is_up;
        }
    }
    *end = '\0';
    char *result = xstrdup(plain + (*path != '\0' && *plain)); /* strsep emptied an absolute one */
    free(plain);
    free(path);
    return result;
}

char *url_resolve(const char *folder, const char *url)
{
    char *path = url_to_path(url);
    if (!path && url_has_scheme(url))
        return xstrdup(url);
    if (!path) {
        char *relative = percent_decode(url, strlen(url));
        path = *relative == '/' ? xstrdup(relative) : xformat("%s/%s", folder, relative);
        free(relative);
    }
    return normalise(path);
}

int url_base64_digit(char character)
{
    if (character >= 'A' && character <= 'Z')
        return character - 'A';
    if (character >= 'a' && character <= 'z')
        return character - 'a' + 26;
    if (character >= '0' && character <= '9')
        return character - '0' + 52;
    return character == '+' ? 62 : character == '/' ? 63 : -1;
}

char *url_data(const char *url, size_t *size)
{
    static const char base64[] = ";base64";
    const char *comma = strchr(url, ',');
    if (strncmp(url, "data:", 5) != 0 || !comma)
        return NULL;
    char *bytes = percent_decode(comma + 1, strlen(comma + 1));
    *size = strlen(bytes);
    if ((size_t)(comma - url) < strlen(base64) ||
        strncmp(comma - strlen(base64), base64, strlen(base64)) != 0)
        return bytes;
    unsigned bits = 0, count = 0;
    *size = 0;
    for (const char *at = bytes; url_base64_digit(*at) >= 0; at++) {
        bits = bits << 6 | (unsigned)url_base64_digit(*at);
        count += 6;
        if (count >= 8) {
            count -= 8;
            bytes[(*size)++] = (char)(bits >> count & 0xff);
        }
    }
    bytes[*size] = '\0';
    return bytes;
}
