#include "base/destination.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/message.h"
#include "base/path.h"

static const char *volatile unfinished;

static void remove_unfinished(void)
{
    const char *path = unfinished;
    if (path)
        unlink(path);
}

static void die_cleanly(int number)
{
    remove_unfinished();
    signal(number, SIG_DFL);
    raise(number);
}

static void remove_if_ended(const char *path)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGTERM};
    static bool is_hooked;
    unfinished = path;
    if (!is_hooked)
        is_hooked = atexit(remove_unfinished) == 0;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (signal(endings[i], die_cleanly) == SIG_IGN)
            signal(endings[i], SIG_IGN);
}

static mode_t new_file_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

static FILE *open_temporary(struct destination *destination, mode_t mode)
{
    destination->temporary = path_beside(destination->target, ".jitscope-XXXXXX");
    int descriptor = mkstemp(destination->temporary);
    if (descriptor < 0)
        return NULL;
    remove_if_ended(destination->temporary);
    (void)fchmod(descriptor, mode); /* some file systems have no modes */
    return fdopen(descriptor, "w");
}

static bool finish(struct destination *destination, int error)
{
    if (error) {
        remove_unfinished();
        message_fail("cannot write %s: %s; choose another place with -o",
                     destination->out == stdout ? "to standard output" : destination->path,
                     message_cause(error));
    }
    unfinished = NULL;
    free(destination->target);
    free(destination->temporary);
    *destination = (struct destination){0};
    return error == 0;
}

/* /dev/stdout may lead to a regular file, which the shell has open and must not be replaced. */
static bool is_standard_output(const struct stat *file)
{
    struct stat out;
    return fstat(STDOUT_FILENO, &out) == 0 && out.st_dev == file->st_dev &&
           out.st_ino == file->st_ino;
}

bool destination_open(struct destination *destination, const char *path)
{
    *destination = (struct destination){.path = path, .out = stdout};
    if (strcmp(path, "-") == 0)
        return true;
    destination->target = path_resolve_output(path);
    if (!destination->target)
        return false;
    /* Whatever is planted from now on is replaced, not followed, and passes on no mode. */
    struct stat old, followed;
    bool exists =
        lstat(destination->target, &old) == 0 && !path_is_planted(destination->target, &old);
    if (exists && stat(destination->target, &followed) == 0 && is_standard_output(&followed))
        return true;
    if (exists && !S_ISREG(old.st_mode))
        destination->out = fopen(destination->target, "we");
    else
        destination->out =
            open_temporary(destination, exists ? old.st_mode & 0777 : new_file_mode());
    if (!destination->out)
        finish(destination, errno);
    return destination->out != NULL;
}

bool destination_close(struct destination *destination)
{
    int error = 0;
    if (fflush(destination->out) != 0 || ferror(destination->out))
        error = errno ? errno : EIO;
    clearerr(destination->out);
    if (destination->out != stdout) {
        if (fclose(destination->out) != 0 && !error)
            error = errno;
        destination->out = NULL;
    }
    if (!error && destination->temporary &&
        rename(destination->temporary, destination->target) != 0)
        error = errno;
    return finish(destination, error);
}
