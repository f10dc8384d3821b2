/* The rules for labels are those of Pyroscope's api/model/labelset and pkg/validation. */
#include "record/push_options.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"

#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."
#define SERVICE_CHARACTERS KEY_CHARACTERS "-/"
#define SERVICE_KEY "service_name="

enum {
    MOST_LABELS = 16, /* the server allows 30, with its own and those of the samples */
    LONGEST_LABEL = 1024
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

const char *push_set_url(struct push_options *options, const char *url)
{
    if (!starts_with(url, "http://") && !starts_with(url, "https://"))
        return "--push takes a URL that starts with http:// or https://";
    const char *host = strstr(url, "//") + 2;
    if (memchr(host, '@', strcspn(host, "/")))
        return "a password in the URL would show in `ps` and in each recording; put USER:PASSWORD "
               "in " PUSH_AUTH ", or in a file that " PUSH_AUTH_FILE " names";
    if (!*host || *host == '/' || strpbrk(url, "?# "))
        return "--push takes the server's address with no query, such as http://localhost:4040";
    options->url = url;
    return NULL;
}

static bool is_plain_text(const char *text)
{
    char *escaped = text_escape(text);
    bool is_plain = strcmp(escaped, text) == 0;
    free(escaped);
    return is_plain;
}

const char *push_add_label(struct push_options *options, const char *label)
{
    size_t key_length = strspn(label, KEY_CHARACTERS);
    if (!key_length || label[key_length] != '=' || isdigit((unsigned char)*label))
        return "it must be KEY=VALUE, with a key of letters, digits, _ and . that starts with no "
               "digit";
    const char *value = label + key_length + 1;
    if (starts_with(label, "__") || starts_with(label, "process=") || starts_with(label, "tier=") ||
        starts_with(label, "pyroscope_spy="))
        return "jitscope or the server sets that key; choose another";
    if (!*value || strpbrk(value, ",{}") || !is_plain_text(value))
        return "the value must be text with no comma or brace, and not empty";
    if (strlen(label) > LONGEST_LABEL || options->labels.count == MOST_LABELS)
        return "there may be 16 labels, of 1024 bytes each";
    for (size_t i = 0; i < options->labels.count; i++)
        if (strncmp(options->labels.items[i], label, key_length + 1) == 0)
            return "that key is given twice";
    *vec_push(&options->labels) = label;
    return NULL;
}

/* The server takes the label `service_name` as it is, and otherwise the text before the brace. */
char *push_series_name(const struct push_options *options)
{
    const char *service = path_base_name(options->program);
    for (size_t i = 0; i < options->labels.count; i++)
        if (starts_with(options->labels.items[i], SERVICE_KEY))
            service = options->labels.items[i] + strlen(SERVICE_KEY);
    char *name = xformat("%s{", *service ? service : "unknown");
    for (char *at = name; at[1]; at++)
        if (!strchr(SERVICE_CHARACTERS, *at))
            *at = '_';
    for (size_t i = 0; i <= options->labels.count; i++) {
        char *longer = i == options->labels.count
                           ? xformat("%s}", name)
                           : xformat("%s%s%s", name, i ? "," : "", options->labels.items[i]);
        free(name);
        name = longer;
    }
    return name;
}
