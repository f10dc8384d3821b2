#include "base/options.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* <ctype.h> would follow the host's locale. */
static bool options_is_space(char letter)
{
    return letter == ' ' || (letter >= '\t' && letter <= '\r');
}

static int options_lower(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static struct jscope_span options_trim(const char *text, const char *end)
{
    while (text < end && options_is_space(*text))
        text++;
    while (text < end && options_is_space(end[-1]))
        end--;
    return (struct jscope_span){text, (size_t)(end - text)};
}

static const char *options_find(const char *text, const char *end, char letter)
{
    while (text < end && *text != letter)
        text++;
    return text;
}

struct jscope_span jscope_span_of(const char *text)
{
    return options_trim(text, text + strlen(text));
}

bool jscope_span_is(struct jscope_span span, const char *word)
{
    if (strlen(word) != span.length)
        return false;
    for (size_t i = 0; i < span.length; i++)
        if (options_lower(span.text[i]) != word[i])
            return false;
    return true;
}

bool jscope_options_next(const char **list, struct jscope_span *name, struct jscope_span *options)
{
    while (**list) {
        const char *item = *list, *end = item + strcspn(item, ",");
        const char *colon = options_find(item, end, ':');
        *list = *end ? end + 1 : end;
        *name = options_trim(item, colon);
        *options = options_trim(colon < end ? colon + 1 : end, end);
        if (name->length || options->length)
            return true;
    }
    return false;
}

void jscope_options_list(char *list, size_t size, const char *word)
{
    size_t used = strlen(list);
    snprintf(list + used, size - used, "%s%s", used ? ", " : "", word);
}

static bool options_number(struct jscope_span value, uint64_t *number)
{
    static const char *const suffixes[] = {"", "k", "m", "g", "b", "kib", "mib", "gib"};
    const char *at = value.text, *end = at + value.length;
    for (*number = 0; at < end && *at >= '0' && *at <= '9'; at++) {
        if (*number > (UINT64_MAX - 9) / 10)
            return false;
        *number = *number * 10 + (uint64_t)(*at - '0');
    }
    for (unsigned i = 0; at > value.text && i < sizeof suffixes / sizeof *suffixes; i++) {
        unsigned shift = i % 4 * 10;
        if (jscope_span_is(options_trim(at, end), suffixes[i]) && *number <= UINT64_MAX >> shift) {
            *number <<= shift;
            return true;
        }
    }
    return false;
}

JSCOPE_RARE int jscope_option_set(const struct jscope_option *option, struct jscope_span value,
                                  struct jscope_reason *reason)
{
    char wanted[160] = "";
    uint64_t number = 0;
    if (option->text) {
        *option->text = value;
        return value.length ? 0 : jscope_reason_set(reason, -EINVAL, "%s is empty", option->key);
    }
    for (; option->choices && option->choices[number]; number++) {
        if (jscope_span_is(value, option->choices[number])) {
            *option->number = number;
            return 0;
        }
        jscope_options_list(wanted, sizeof wanted, option->choices[number]);
    }
    if (!option->choices) {
        if (options_number(value, &number) && number >= option->least && number <= option->most) {
            *option->number = number;
            return 0;
        }
        snprintf(wanted, sizeof wanted, "a number from %" PRIu64 " to %" PRIu64, option->least,
                 option->most);
    }
    return jscope_reason_set(reason, -EINVAL, "%s cannot be '%.*s'; it takes %s%s", option->key,
                             jscope_span_width(value), value.text, option->choices ? "one of " : "",
                             wanted);
}

/* A value ends at the colon that comes just before the next `key=`. */
static const char *options_value_end(const char *value, const char *end)
{
    const char *colon = options_find(value, end, ':');
    while (colon < end) {
        const char *after = colon + 1;
        while (after < end && *after != '=' && !strchr(":/\\", *after))
            after++;
        if (after == end ? after == colon + 1 : *after == '=')
            break;
        colon = options_find(after, end, ':');
    }
    return colon;
}

JSCOPE_RARE int jscope_options_parse(struct jscope_span options, const struct jscope_option *table,
                                     size_t count, struct jscope_reason *reason)
{
    if (options.length == 0)
        return 0;
    for (const char *at = options.text, *end = at + options.length; at < end;) {
        const char *equals = options_find(at, end, '=');
        struct jscope_span key = options_trim(at, equals);
        char keys[160] = "";
        size_t i = 0;
        for (; i < count && (equals == end || !jscope_span_is(key, table[i].key)); i++)
            jscope_options_list(keys, sizeof keys, table[i].key);
        if (i == count)
            return jscope_reason_set(
                reason, -EINVAL, "'%.*s' is not an option; %s%s", jscope_span_width(key), key.text,
                count ? "write KEY=VALUE, with one of the keys " : "this output has none", keys);
        const char *value_end = options_value_end(equals + 1, end);
        int error = jscope_option_set(&table[i], options_trim(equals + 1, value_end), reason);
        if (error)
            return error;
        at = value_end < end ? value_end + 1 : end;
    }
    return 0;
}
