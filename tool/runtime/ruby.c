/* Ruby, with YJIT. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "runtime/launch.h"
#include "runtime/names.h"

/* `NAME@FILE:LINE`. A method's name may end in an @ of its own, as `-@` does. */
static bool split_method(struct name_parts *parts)
{
    const char *at = span_find(parts->function, "@");
    if (!at)
        return false;
    at += at + 1 < span_end(parts->function) && at[1] == '@';
    name_set_position(parts, span_between(at + 1, span_end(parts->function)));
    parts->function = span_between(parts->function.text, at);
    return true;
}

static const struct name_prefix prefixes[] = {
    {"[JIT] ", "YJIT", JITSCOPE_KIND_FUNCTION, split_method},
    {0},
};

static const struct name_style names = {prefixes, NULL};

static bool is_yjit_switch(const char *word, size_t length)
{
    static const char *const switches[] = {"--yjit", "--jit", "--enable-yjit", "--enable=yjit"};
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (length == strlen(switches[i]) && strncmp(word, switches[i], length) == 0)
            return true;
    return strncmp(word, "--yjit-", strlen("--yjit-")) == 0; /* any of its options implies it */
}

static bool has_yjit_switch(const char *words)
{
    for (size_t length; words && *(words += strspn(words, " \t")); words += length)
        if (is_yjit_switch(words, length = strcspn(words, " \t")))
            return true;
    return false;
}

/* --yjit-perf would itself turn YJIT on. Ruby before 3.3 refuses it. */
static bool wants_yjit(char *const *command)
{
    const char *variable = getenv("RUBY_YJIT_ENABLE");
    bool wanted = has_yjit_switch(getenv("RUBYOPT")) ||
                  (variable && (strcmp(variable, "1") == 0 || strcmp(variable, "true") == 0 ||
                                strcmp(variable, "yes") == 0));
    for (char *const *word = command; *word && !wanted; word++)
        wanted = has_yjit_switch(*word);
    static const char *const homes[] = {"ruby*", "../lib/libruby*.so*", "../lib/*/libruby*.so*"};
    for (size_t i = 0; i < COUNT_OF(homes) && wanted; i++)
        if (!launch_disproves(command, &(struct runtime_proof){"ruby", homes[i], "--yjit-perf",
                                                               .required = true}))
            return true;
    return false;
}

const struct runtime ruby_runtime = {
    .name = "Ruby",
    .names = &names,
    .files = {"ruby", "ruby[0-9]*", "libruby*.so*"},
    .settings = {{"RUBYOPT", "--yjit-perf", .merge = RUNTIME_OPTIONS, .unless = "--yjit-perf",
                  .only_if = wants_yjit,
                  .notice = "with --yjit-perf, which gives its methods names, each Ruby prints one "
                            "line on standard output; --no-env leaves it out"}},
    .unnamed_remedy = "only methods that YJIT compiles have names, so start Ruby 3.3 or later with "
                      "--yjit-perf",
    .stack_remedy = "Ruby keeps its calls off the machine's stack, so a method shows without its "
                    "callers",
};
