#include "runtime/jvm/spelling.h"

#include <stdbool.h>
#include <string.h>

#include "base/memory.h"

typedef VEC(char) text_vec;

static void put_part(text_vec *text, const char *part, size_t length)
{
    vec_reserve(text, length);
    memcpy(text->items + text->count, part, length);
    text->count += length;
}

static void put(text_vec *text, const char *part)
{
    put_part(text, part, strlen(part));
}

/* ---- Encodings ---- */

static char *encode(char *to, uint32_t point)
{
    static const uint8_t first_bits[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned more = (unsigned)(point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *to++ = (char)(first_bits[more] | point >> 6 * more);
    while (more-- > 0)
        *to++ = (char)(0x80 | (point >> 6 * more & 0x3f));
    return to;
}

/* Whether the text starts with a surrogate in three bytes: 0xa0 for a high one, 0xb0 for a low. */
static bool is_surrogate(const uint8_t *text, uint8_t half)
{
    return text[0] == 0xed && (text[1] & 0xf0) == half && (text[2] & 0xc0) == 0x80;
}

static uint32_t surrogate_bits(const uint8_t *text)
{
    return (text[1] & 0x0fU) << 6 | (text[2] & 0x3fU);
}

/* Ends the text. Modified UTF-8 writes a character beyond U+FFFF as two surrogates, which are
 * joined here. */
static char *finish(text_vec *text)
{
    put_part(text, "", 1);
    char *to = text->items;
    for (const uint8_t *from = (const uint8_t *)to; *from;) {
        if (is_surrogate(from, 0xa0) && is_surrogate(from + 3, 0xb0)) {
            to = encode(to, 0x10000 + (surrogate_bits(from) << 10 | surrogate_bits(from + 3)));
            from += 6;
        } else {
            *to++ = (char)*from++;
        }
    }
    *to = '\0';
    return text->items;
}

char *jvm_spell_string(const uint8_t *bytes, size_t count, size_t width)
{
    text_vec text = {0};
    for (size_t i = 0; i < count; i++, bytes += width) {
        char encoded[4];
        const char *end = encode(encoded, bytes[0] | (width == 2 ? (uint32_t)bytes[1] << 8 : 0));
        put_part(&text, encoded, (size_t)(end - encoded));
    }
    return finish(&text);
}

/* ---- Names ---- */

/* The bytes of "java/util/" in "java/util/Map;". */
static size_t package_length(const char *class)
{
    const char *slash = memrchr(class, '/', strcspn(class, ";"));
    return slash ? (size_t)(slash + 1 - class) : 0;
}

/* Writes the type at the start of a descriptor, without its package, and gives what follows. */
static const char *put_type(text_vec *text, const char *type)
{
    static const char *const primitives[UINT8_MAX + 1] = {
        ['Z'] = "boolean", ['B'] = "byte", ['C'] = "char",  ['S'] = "short",
        ['I'] = "int",     ['J'] = "long", ['F'] = "float", ['D'] = "double"};
    const char *element = type + strspn(type, "["), *end = element;
    if (primitives[(uint8_t)*element]) {
        put(text, primitives[(uint8_t)*element]);
    } else if (*element == 'L') {
        const char *name = element + 1 + package_length(element + 1);
        end = strchrnul(name, ';');
        put_part(text, name, (size_t)(end - name));
    }
    for (; type < element; type++)
        put(text, "[]");
    return *end ? end + 1 : end;
}

char *jvm_spell_method(const char *class, const char *name, const char *descriptor)
{
    text_vec text = {0};
    /* The name of a hidden class, such as a lambda's, ends in "+" and an address. */
    for (const char *at = class; *at; at++)
        put_part(&text, *at == '/' || strncmp(at, "+0x", 3) == 0 ? "." : at, 1);
    put(&text, ".");
    put(&text, name);
    put(&text, "(");
    const char *first = descriptor + (*descriptor == '(');
    for (const char *type = first; *type && *type != ')';) {
        if (type > first)
            put(&text, ", ");
        type = put_type(&text, type);
    }
    put(&text, ")");
    return finish(&text);
}

char *jvm_spell_file(const char *class, const char *file)
{
    text_vec text = {0};
    put_part(&text, class, package_length(class));
    put(&text, file);
    return finish(&text);
}

char *jvm_spell_symbol(const char *tier, const char *name, const char *file, uint32_t line)
{
    if (!file)
        return xformat("%s: %s", tier, name);
    return line ? xformat("%s: %s (%s:%u)", tier, name, file, line)
                : xformat("%s: %s (%s)", tier, name, file);
}
