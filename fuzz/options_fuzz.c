/* The syntax of JITSCOPE, and the patterns in its paths. No output is opened, since an input could
 * then name any file. */
#include <stdlib.h>
#include <string.h>

#include "base/whole_file.h"
#include "core/output_list.h"

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void parse_one(struct jscope_span options, const char *text, size_t size)
{
    static const char *const modes[] = {"staged", "direct", NULL};
    struct jscope_span path = {text, 0};
    uint64_t mode = 0, most = 64;
    const struct jscope_option table[] = {
        {.key = "mode", .choices = modes, .number = &mode},
        {.key = "max", .number = &most, .least = 64, .most = (uint64_t)1 << 50},
        {.key = "path", .text = &path}};
    struct jscope_reason reason = {""};
    char expanded[JSCOPE_PATH_MAX];
    int error = jscope_options_parse(options, table, sizeof table / sizeof *table, &reason);
    require((error != 0) == (reason.text[0] != '\0'));
    require(mode <= 1 && most >= 64 && most <= (uint64_t)1 << 50);
    require(path.text >= text && path.text + path.length <= text + size);
    if (jscope_path_expand(path, expanded, &reason) == 0)
        require(strlen(expanded) < sizeof expanded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = calloc(size + 1, 1);
    const char *list = memcpy(text, data, size);
    for (struct jscope_span name, options; jscope_options_next(&list, &name, &options);) {
        struct jscope_reason reason;
        const struct jscope_sink *sink = jscope_sink_find(name, &reason);
        require(!sink || strlen(sink->name) == name.length);
        parse_one(options, text, size);
    }
    free(text);
    return 0;
}
