#include "runtime/node/regexp.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    REGEXP_DATA = 24,
    DATA_WORDS = 9,
    LONGEST_SOURCE = 1024
};

/* It has the code for each width of character, in newer versions inside a wrapper. */
static bool has_code(struct v8_heap *heap, const uint64_t *data, uint64_t code)
{
    for (size_t i = 5; i < DATA_WORDS; i++)
        if (data[i] == code || v8_field(heap, data[i], 8) == code)
            return true;
    return false;
}

static void spell_flags(uint64_t bits, char text[static 10])
{
    static const char by_bit[] = "gimyusldv";
    for (const char *letter = "dgilmsuvy"; *letter; letter++)
        if (bits >> (strchr(by_bit, *letter) - by_bit) & 1)
            *text++ = *letter;
    *text = '\0';
}

/* The argument is the expression's data, or in older versions the object that has those. */
char *v8_regexp_symbol(struct v8_heap *heap, uint64_t argument, uint64_t code)
{
    const char *prefix = heap->layout.version.regexp_prefix;
    uint64_t data[DATA_WORDS];
    if (!v8_read(heap, prefix ? argument : v8_field(heap, argument, REGEXP_DATA), 0, data,
                 sizeof data) ||
        !has_code(heap, data, code))
        return NULL;
    size_t source_word = prefix ? 2 : 3;
    char *source = v8_text(heap, data[source_word], LONGEST_SOURCE), flags[10];
    if (!source)
        return NULL;
    spell_flags(data[source_word + 1] >> 32, flags);
    char *symbol = prefix ? xformat("%s src: '%s' flags: '%s'", prefix, source, flags)
                          : xformat("RegExp:%s", source);
    free(source);
    return symbol;
}
