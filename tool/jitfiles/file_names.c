#include "jitfiles/file_names.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/path.h"

#define DIGITS "0123456789"
#define FOLDER_PREFIX "jitscope-"

static const struct {
    const char *prefix, *suffix;
} spellings[JIT_FILE_KINDS] = {
    [JIT_FILE_DUMP] = {"jit-", ".dump"},
    [JIT_FILE_MAP] = {"perf-", ".map"},
    [JIT_FILE_IMAGE_MAP] = {"perfinfo-", ".map"},
    [JIT_FILE_LISTING] = {"ir-", ".txt"},
};

/* The number that follows `prefix` in a path's last part, or 0. `*rest` is what follows that. */
static uint32_t pid_after(const char *path, const char *prefix, const char **rest)
{
    const char *name = path_base_name(path);
    *rest = "";
    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return 0;
    const char *digits = name + strlen(prefix);
    size_t length = strspn(digits, DIGITS);
    *rest = digits + length;
    return length > 0 && length < 10 ? (uint32_t)strtoul(digits, NULL, 10) : 0;
}

char *jit_file_name(enum jit_file kind, uint32_t pid)
{
    return xformat("%s%" PRIu32 "%s", spellings[kind].prefix, pid, spellings[kind].suffix);
}

char *jit_file_path(const char *folder, enum jit_file kind, uint32_t pid)
{
    char *name = jit_file_name(kind, pid), *path = xformat("%s/%s", folder, name);
    free(name);
    return path;
}

uint32_t jit_file_pid(enum jit_file kind, const char *path)
{
    const char *rest = NULL;
    uint32_t pid = pid_after(path, spellings[kind].prefix, &rest);
    return strcmp(rest, spellings[kind].suffix) == 0 ? pid : 0;
}

uint32_t path_dump_pid(const char *path)
{
    const char *rest = NULL;
    uint32_t first = pid_after(path, spellings[JIT_FILE_DUMP].prefix, &rest);
    const char *extension = strrchr(rest, '.');
    if (extension || !first)
        return extension && strcmp(extension, spellings[JIT_FILE_DUMP].suffix) == 0 ? first : 0;
    uint32_t second = pid_after(rest, "-", &rest);
    return strlen(rest) == strlen("-XXXXXX") && *rest == '-' ? second : 0;
}

uint32_t path_injected_pid(const char *path)
{
    const char *rest = NULL;
    uint32_t pid = pid_after(path, "jitted-", &rest);
    return *rest == '-' && strcmp(rest + 1 + strspn(rest + 1, DIGITS), ".so") == 0 ? pid : 0;
}

bool path_is_staging(const char *path)
{
    static const char folder[] = STAGING_FOLDER "/";
    size_t before_name = (size_t)(path_base_name(path) - path);
    if (before_name < strlen(folder))
        return false;
    const char *start = path + before_name - strlen(folder);
    return strncmp(start, folder, strlen(folder)) == 0 && (start == path || start[-1] == '/');
}

char *path_of_staging(const char *main_dump)
{
    const char *name = path_base_name(main_dump);
    return xformat("%.*s" STAGING_FOLDER "/%s", (int)(name - main_dump), main_dump, name);
}

char *path_of_main_dump(const char *staging)
{
    if (!path_is_staging(staging))
        return NULL;
    const char *name = path_base_name(staging);
    return xformat("%.*s%s", (int)(name - staging) - (int)strlen(STAGING_FOLDER "/"), staging,
                   name);
}

char *dump_folder_name(uint32_t pid, unsigned serial)
{
    return xformat(FOLDER_PREFIX "%" PRIu32 "-%u", pid, serial);
}

uint32_t path_dump_folder_pid(const char *path)
{
    static const char old_tag[] = "attached"; /* came before the serial number in release 1.0.0 */
    const char *tag = NULL;
    uint32_t pid = pid_after(path, FOLDER_PREFIX, &tag);
    if (*tag++ != '-')
        return 0;
    if (strncmp(tag, old_tag, strlen(old_tag)) == 0)
        tag += strlen(old_tag);
    return *tag && !tag[strspn(tag, DIGITS "abcdef")] ? pid : 0;
}
