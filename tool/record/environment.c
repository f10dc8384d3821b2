#include "record/environment.h"

#include <elf.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/message.h"
#include "base/path.h"
#include "base/text.h"
#include "linux/cpu.h"
#include "runtime/launch.h"
#include "runtime/reader.h"
#include "runtime/runtime.h"

struct choice {
    const struct runtime_setting *setting;
    char *value; /* NULL once it is known to change nothing */
};

typedef VEC(struct choice) choices;

bool environment_needs_switches(const char *program)
{
    char *path = launch_find_program(program);
    const struct runtime *runtime = path ? runtime_recognise(path) : NULL;
    const struct runtime_reader *reader =
        runtime && runtime_is_read(runtime) ? runtime->reader : NULL;
    bool needed = reader && (cpu_machine != EM_X86_64 || (reader->knows && !reader->knows(path)));
    free(path);
    return needed;
}

bool environment_needs_dwarf(const char *program)
{
    char *path = launch_find_program(program);
    const struct runtime *runtime = path ? runtime_recognise(path) : NULL;
    bool needed = runtime && runtime->dwarf_program &&
                  fnmatch(runtime->dwarf_program, path_base_name(path), 0) == 0;
    free(path);
    return needed;
}

static bool applies(const struct runtime_setting *setting, bool has_adapter,
                    const struct environment_options *options)
{
    const bool holds[] = {
        [RUNTIME_ALWAYS] = true,
        [RUNTIME_WITH_ADAPTER] = has_adapter,
        [RUNTIME_WITHOUT_ADAPTER] = !has_adapter,
        [RUNTIME_WITH_DWARF] = options->dwarf,
    };
    if (!holds[setting->when])
        return false;
    if (setting->unless && launch_mentions(options->command, setting->unless))
        return false;
    if (setting->only_if && !setting->only_if(options->command))
        return false;
    return !launch_disproves(options->command, &setting->proof);
}

static char *expand(const char *value, const char *adapter, const struct output_folder *folder)
{
    const char *const fields[][2] = {
        {"{adapter}", adapter}, {"{recording}", folder->path}, {"{scratch}", folder->scratch}};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const char *place = strstr(value, fields[i][0]);
        if (place && fields[i][1])
            return xformat("%.*s%s%s", (int)(place - value), value, fields[i][1],
                           place + strlen(fields[i][0]));
    }
    return xstrdup(value);
}

static bool is_obstructed(const struct runtime *runtime, char *const *command)
{
    const char *obstacle = runtime->obstacle ? runtime->obstacle() : NULL;
    if (obstacle && runtime == runtime_recognise(command[0]))
        message_warn("%s", obstacle);
    return obstacle != NULL;
}

static char *find_adapter(const struct runtime *runtime, char *const *command)
{
    if (!runtime->adapter || (runtime->refuses_adapter && runtime->refuses_adapter(command)))
        return NULL;
    return launch_find_adapter(runtime->adapter);
}

/* All is decided before anything is set, so that only the user's own settings count. */
static choices choose(const struct environment_options *options)
{
    choices chosen = {0};
    for (size_t row = 0; row < runtime_count; row++) {
        const struct runtime *runtime = runtimes[row];
        if ((runtime_is_read(runtime) && !options->switches) ||
            is_obstructed(runtime, options->command))
            continue;
        char *adapter = find_adapter(runtime, options->command);
        for (size_t i = 0; i < RUNTIME_MAX_SETTINGS && runtime->settings[i].variable; i++) {
            const struct runtime_setting *setting = &runtime->settings[i];
            if (applies(setting, adapter != NULL, options))
                *vec_push(&chosen) =
                    (struct choice){setting, expand(setting->value, adapter, options->folder)};
        }
        free(adapter);
    }
    return chosen;
}

/* Whether `item` is in `list`, between separators. */
static bool has_item(const char *list, const char *item, const char *separators)
{
    for (const char *at = strstr(list, item); at; at = strstr(at + 1, item))
        if ((at == list || strchr(separators, at[-1])) && strchr(separators, at[strlen(item)]))
            return true;
    return false;
}

/* The variable's new value, or NULL to leave it. */
static char *merge(const struct choice *choice, const char *scratch)
{
    const char *ours = choice->value, *theirs = getenv(choice->setting->variable);
    if (choice->setting->join)
        return choice->setting->join(ours, theirs, scratch);
    if (!theirs || !*theirs)
        return xstrdup(ours);
    switch (choice->setting->merge) {
    case RUNTIME_OPTIONS:
        return has_item(theirs, ours, " ") ? NULL : xformat("%s %s", ours, theirs);
    case RUNTIME_OUTPUT:
        return has_item(theirs, ours, ",: ") ? NULL : xformat("%s,%s", theirs, ours);
    default:
        return NULL;
    }
}

static bool is_first_change(const choices *chosen, size_t index)
{
    const char *variable = chosen->items[index].setting->variable;
    for (size_t i = 0; i < index; i++)
        if (chosen->items[i].value && strcmp(chosen->items[i].setting->variable, variable) == 0)
            return false;
    return chosen->items[index].value != NULL;
}

static char *describe(const choices *chosen)
{
    char *text = NULL;
    for (size_t i = 0; i < chosen->count; i++) {
        if (!is_first_change(chosen, i))
            continue;
        const char *name = chosen->items[i].setting->variable;
        char *value = text_quote_for_shell(getenv(name));
        char *longer = xformat("%s %s=%s", text ? text : "set", name, value);
        free(value);
        free(text);
        text = longer;
    }
    return text;
}

char *environment_apply(const struct environment_options *options)
{
    choices chosen = choose(options);
    /* Backwards, since options are put in front. */
    for (size_t i = chosen.count; i-- > 0;) {
        struct choice *choice = &chosen.items[i];
        char *merged = merge(choice, options->folder->scratch);
        free(choice->value);
        choice->value = merged;
        if (merged)
            setenv(choice->setting->variable, merged, 1);
        if (merged && choice->setting->notice)
            message_warn("%s", choice->setting->notice);
    }
    char *notice = options->verbose ? describe(&chosen) : NULL;
    for (size_t i = 0; i < chosen.count; i++)
        free(chosen.items[i].value);
    free(chosen.items);
    return notice;
}
