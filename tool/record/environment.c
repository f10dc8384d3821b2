#include "record/environment.h"

#include <elf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/path.h"
#include "linux/cpu.h"
#include "runtime/reader.h"
#include "runtime/runtime.h"

struct choice {
    const struct runtime *runtime;
    const struct runtime_setting *setting;
    char *value; /* NULL once it is known to change nothing */
};

typedef VEC(struct choice) choices;

/* The file that exec would run, with links resolved, or NULL. */
static char *find_program(const char *name)
{
    if (strchr(name, '/'))
        return realpath(name, NULL);
    char *found = NULL;
    for (const char *rest = getenv("PATH"); rest && *rest && !found;) {
        size_t length = strcspn(rest, ":");
        char *path = xformat("%.*s/%s", length ? (int)length : 1, length ? rest : ".", name);
        if (access(path, X_OK) == 0)
            found = realpath(path, NULL);
        free(path);
        rest += length + (rest[length] == ':');
    }
    return found;
}

/* The first file to match a glob, taken from the folder that `program` is in, or NULL. */
static char *find_beside(const char *program, const char *pattern)
{
    char *full = path_beside(program, pattern);
    glob_t matches = {0};
    char *found = glob(full, 0, NULL, &matches) == 0 ? realpath(matches.gl_pathv[0], NULL) : NULL;
    globfree(&matches);
    free(full);
    return found;
}

char *environment_find_adapter(const char *name)
{
    static const char *const folders[] = {"adapters", "../lib/jitscope", "../lib64/jitscope",
                                          "../lib/*/jitscope"};
    char *tool = realpath("/proc/self/exe", NULL), *found = NULL;
    for (size_t i = 0; tool && !found && i < COUNT_OF(folders); i++) {
        char *pattern = xformat("%s/%s", folders[i], name), *path = path_beside(tool, pattern);
        found = strchr(folders[i], '*') ? find_beside(tool, pattern) : realpath(path, NULL);
        free(pattern);
        free(path);
    }
    free(tool);
    /* These would end the path early in a JVM's options or a Lua string. */
    if (found && strpbrk(found, "\"=")) {
        free(found);
        return NULL;
    }
    return found;
}

bool environment_needs_switches(const char *program)
{
    char *path = find_program(program);
    const struct runtime *runtime = path ? runtime_recognise(path) : NULL;
    const struct runtime_reader *reader = runtime ? runtime->reader : NULL;
    bool needed = reader && (cpu_machine != EM_X86_64 || (reader->knows && !reader->knows(path)));
    free(path);
    return needed;
}

bool environment_needs_dwarf(const char *program)
{
    char *path = find_program(program);
    const struct runtime *runtime = path ? runtime_recognise(path) : NULL;
    bool needed = runtime && runtime->dwarf_program &&
                  fnmatch(runtime->dwarf_program, path_base_name(path), 0) == 0;
    free(path);
    return needed;
}

static bool file_disproves(const char *path, const struct runtime_proof *proof)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct stat status;
    size_t size = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
    char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (bytes == MAP_FAILED)
        return false;
    const char *found = memmem(bytes, size, proof->text, strlen(proof->text));
    char number[10] = "";
    if (found) {
        found += strlen(proof->text);
        size_t left = size - (size_t)(found - bytes);
        memcpy(number, found, left < sizeof number - 1 ? left : sizeof number - 1);
    }
    munmap(bytes, size);
    return !found || (proof->least && strtol(number, NULL, 10) < proof->least);
}

static bool is_disproved(const struct runtime_proof *proof, const char *command)
{
    if (!proof->program)
        return false;
    bool is_command = strcmp(path_base_name(command), proof->program) == 0;
    char *program = find_program(is_command ? command : proof->program);
    char *path = program ? find_beside(program, proof->file) : NULL;
    bool disproved = path && file_disproves(path, proof);
    free(path);
    free(program);
    return disproved;
}

static bool is_mentioned(char *const *texts, const char *part)
{
    for (; *texts; texts++)
        if (strstr(*texts, part))
            return true;
    return false;
}

static bool applies(const struct runtime_setting *setting, bool has_adapter,
                    const struct environment_options *options)
{
    const char *detail = getenv("JITSCOPE_DETAIL");
    const bool holds[] = {
        [RUNTIME_ALWAYS] = true,
        [RUNTIME_WITH_ADAPTER] = has_adapter,
        [RUNTIME_WITHOUT_ADAPTER] = !has_adapter,
        [RUNTIME_WITH_DWARF] = options->dwarf,
        [RUNTIME_WITH_IR] = detail && strncmp(detail, "ir", 2) == 0,
    };
    if (!holds[setting->when])
        return false;
    if (setting->unless &&
        (is_mentioned(options->command, setting->unless) || is_mentioned(environ, setting->unless)))
        return false;
    return !is_disproved(&setting->proof, options->command[0]);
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

/* All is decided before anything is set, so that only the user's own settings count. */
static choices choose(const struct environment_options *options)
{
    choices chosen = {0};
    for (size_t row = 0; row < runtime_count; row++) {
        const struct runtime *runtime = runtimes[row];
        if (runtime->reader && !options->switches)
            continue;
        char *adapter = runtime->adapter ? environment_find_adapter(runtime->adapter) : NULL;
        for (size_t i = 0; i < RUNTIME_MAX_SETTINGS && runtime->settings[i].variable; i++) {
            const struct runtime_setting *setting = &runtime->settings[i];
            if (applies(setting, adapter != NULL, options))
                *vec_push(&chosen) = (struct choice){
                    runtime, setting, expand(setting->value, adapter, options->folder)};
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

static char *merge_lua(const char *ours, const char *theirs)
{
    if (theirs[0] == '@')
        return xformat("%s dofile([=====[%s]=====])", ours, theirs + 1);
    return xformat("%s %s", ours, theirs);
}

/* In PHP's search path an empty item is the usual folder, but an empty path is none at all. */
static char *merge_ini(const char *text, const char *theirs, const char *scratch)
{
    char *path = xformat("%s/jitscope.ini", scratch);
    FILE *file = fopen(path, "ae");
    free(path);
    if (!file)
        return NULL;
    fprintf(file, "%s\n", text);
    if (fclose(file) != 0)
        return NULL;
    return theirs && !*theirs ? xstrdup(scratch) : xformat("%s:%s", theirs ? theirs : "", scratch);
}

/* The variable's new value, or NULL to leave it. */
static char *merge(const struct choice *choice, const char *scratch)
{
    const char *ours = choice->value, *theirs = getenv(choice->setting->variable);
    if (choice->setting->merge == RUNTIME_INI)
        return merge_ini(ours, theirs, scratch);
    if (!theirs || !*theirs)
        return xstrdup(ours);
    switch (choice->setting->merge) {
    case RUNTIME_OPTIONS:
        return has_item(theirs, ours, " ") ? NULL : xformat("%s %s", ours, theirs);
    case RUNTIME_OUTPUT:
        return has_item(theirs, ours, ",: ") ? NULL : xformat("%s,%s", theirs, ours);
    case RUNTIME_LUA:
        return strstr(theirs, ours) ? NULL : merge_lua(ours, theirs);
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

/* Values for the command's own runtime, and only names for the rest. */
static char *describe(const choices *chosen, const struct environment_options *options)
{
    const struct runtime *own = runtime_recognise(options->command[0]);
    char *text = NULL;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < chosen->count; i++) {
            const struct choice *choice = &chosen->items[i];
            bool with_value = options->verbose || choice->runtime == own;
            if (!is_first_change(chosen, i) || with_value != (pass == 0))
                continue;
            const char *name = choice->setting->variable, *before = text ? text : "set";
            char *longer = with_value ? xformat("%s %s='%s'", before, name, getenv(name))
                                      : xformat("%s %s", before, name);
            free(text);
            text = longer;
        }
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
    }
    char *notice = describe(&chosen, options);
    for (size_t i = 0; i < chosen.count; i++)
        free(chosen.items[i].value);
    free(chosen.items);
    return notice;
}
