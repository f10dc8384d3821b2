/* The format is that of CoreCLR's vm/perfinfo.cpp. */
#include "jitfiles/perfinfo.h"

#include <stdlib.h>
#include <string.h>

#include "base/lines.h"
#include "base/message.h"

/* Splits the last field off `text`. */
static char *take_field(char *text)
{
    char *separator = strrchr(text, ';');
    if (separator)
        *separator++ = '\0';
    return separator;
}

/* Semicolons in the path are not escaped, so `PATH;SIGNATURE;BASE;` is split from its end. Early
 * releases of CoreCLR have no base. */
static bool parse_image(char *text, struct code_image *image)
{
    char *rest = take_field(text), *last = take_field(text), *end = NULL;
    if (!rest || !last || rest[strspn(rest, " \t")] != '\0')
        return false;
    *image = (struct code_image){.path = text, .base = strtoull(last, &end, 16)};
    bool has_base = (end > last && *end == '\0') || strcmp(last, "(nil)") == 0;
    image->signature = has_base ? take_field(text) : last;
    if (!has_base)
        image->base = 0;
    return image->signature && *image->signature && *text;
}

void perfinfo_read_input(struct code_table *table, struct input *input)
{
    static const char type[] = "ImageLoad;";
    size_t type_length = sizeof type - 1, rejected = 0, first_rejected = 0;
    struct lines lines;
    lines_begin(&lines, input);
    while (lines_next(&lines)) {
        if (lines.length < type_length || memcmp(lines.text, type, type_length) != 0)
            continue;
        char *text = xstrndup(lines.text + type_length, lines.length - type_length);
        struct code_image image;
        if (parse_image(text, &image))
            code_table_add_image(table, &image);
        else if (rejected++ == 0)
            first_rejected = lines.offset;
        free(text);
    }
    lines_end(&lines);
    if (rejected)
        message_warn("%s, offset %zu: rejected lines: %zu. Each must read "
                     "ImageLoad;PATH;SIGNATURE;BASE;",
                     input->path, first_rejected, rejected);
}

bool perfinfo_read(struct code_table *table, const char *path)
{
    struct input *input = input_open(path, "image log", INPUT_OPTIONAL | INPUT_MAY_BE_EMPTY);
    if (input)
        perfinfo_read_input(table, input);
    input_close(input);
    return input;
}
