#include "runtime/launch.h"

#include <fcntl.h>
#include <glob.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/path.h"

enum {
    LARGEST_SCRIPT = 1 << 20
};

char *launch_find_program(const char *name)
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
    char *folder = path_beside(program, ""), *literal = xmalloc(2 * strlen(folder) + 1);
    size_t length = 0;
    for (const char *at = folder; *at; literal[length++] = *at++)
        if (strchr("\\*?[", *at))
            literal[length++] = '\\';
    char *full = xformat("%.*s%s", (int)length, literal, pattern);
    free(literal);
    free(folder);
    glob_t matches = {0};
    char *found = glob(full, 0, NULL, &matches) == 0 ? realpath(matches.gl_pathv[0], NULL) : NULL;
    globfree(&matches);
    free(full);
    return found;
}

char *launch_find_adapter(const char *name)
{
    static const char *const folders[] = {"adapters", "../lib/jitscope", "../lib64/jitscope",
                                          "../lib/*/jitscope"};
    char *tool = realpath("/proc/self/exe", NULL), *found = NULL;
    for (size_t i = 0; tool && !found && i < COUNT_OF(folders); i++) {
        char *pattern = xformat("%s/%s", folders[i], name);
        found = find_beside(tool, pattern);
        free(pattern);
    }
    free(tool);
    /* These would end the path early in a JVM's options or a Lua string. */
    if (found && strpbrk(found, "\"=")) {
        free(found);
        return NULL;
    }
    return found;
}

/* Gives -1 if the file is no regular one of at most `largest` bytes, 0 if it lacks the text, and
 * else 1, with the number that follows the text. */
static int search_file(const char *path, off_t largest, const char *text, long *number)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > largest)
        return -1;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    size_t size = (size_t)status.st_size;
    char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (bytes == MAP_FAILED)
        return -1;
    const char *found = memmem(bytes, size, text, strlen(text));
    if (found) {
        char digits[10] = "";
        const char *after = found + strlen(text);
        size_t left = size - (size_t)(after - bytes);
        memcpy(digits, after, left < sizeof digits - 1 ? left : sizeof digits - 1);
        *number = strtol(digits, NULL, 10);
    }
    munmap(bytes, size);
    return found != NULL;
}

bool launch_disproves(char *const *command, const struct runtime_proof *proof)
{
    if (!proof->program)
        return false;
    bool is_command = strcmp(path_base_name(command[0]), proof->program) == 0;
    char *program = launch_find_program(is_command ? command[0] : proof->program);
    char *path = program ? find_beside(program, proof->file) : NULL;
    long number = 0;
    int found = path ? search_file(path, INT64_MAX, proof->text, &number) : -1;
    free(path);
    free(program);
    return found == 0 || (found < 0 && proof->required) ||
           (found > 0 && proof->least && number < proof->least);
}

static bool any_holds(char *const *texts, const char *part)
{
    for (; *texts; texts++)
        if (strstr(*texts, part))
            return true;
    return false;
}

bool launch_mentions(char *const *command, const char *text)
{
    return any_holds(command, text) || any_holds(environ, text);
}

bool launch_file_mentions(char *const *command, const char *text)
{
    long unused = 0;
    char *program = launch_find_program(command[0]);
    bool found = program && search_file(program, LARGEST_SCRIPT, text, &unused) > 0;
    free(program);
    for (char *const *word = command + 1; *word && !found; word++)
        found = search_file(*word + (**word == '@'), LARGEST_SCRIPT, text, &unused) > 0;
    return found;
}

bool launch_can_write(const char *folder)
{
    return path_is_folder(folder) && access(folder, W_OK | X_OK) == 0;
}

bool launch_can_dump(const char *folder)
{
    struct statvfs system;
    return launch_can_write(folder) && statvfs(folder, &system) == 0 &&
           !(system.f_flag & ST_NOEXEC);
}

const char *launch_tmpdir(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}
